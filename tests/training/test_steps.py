from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import tinyarith
from tests.support import NEW_BLOCK, same_bits, tiny_recipe
from tinyarith.backends.base import Backend
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.backends.cpu.workers import Workers
from tinyarith.backends.flat import FlatLayout
from tinyarith.data import micro_batches
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.introspection.compare import relative_error
from tinyarith.ops.table import REFERENCE
from tinyarith.training.state import TrainState, first_weights
from tinyarith.training.step import accumulate, loss_and_gradients


def after_steps(backend, recipe, micro_batch_tokens=1024, before_each=lambda trainer: None):
    backend.micro_batch_tokens = micro_batch_tokens
    with closing(backend.trainer(recipe, TrainState.start(recipe))) as trainer:
        for step in (1, 2, 3):
            before_each(trainer)
            report = trainer.step(draw_batch(recipe, HardProblems(), step)[1], step)
        return report, trainer.snapshot()


def tensors_that_differ(recipe, found, true):
    """A weight is judged by how far it has moved, since most of it is as it began."""
    pairs = {name: (found.weights[name] - w, true.weights[name] - w) for name, w in first_weights(recipe).items()}
    for moment, tensors in true.moments.items():
        pairs |= {f"{moment}.{name}": (found.moments[moment][name], x) for name, x in tensors.items()}
    return [name for name, pair in pairs.items() if not relative_error(*pair) < 2e-3]


@pytest.mark.parametrize(
    "settings",
    [
        dict(weight_decay=5.0),
        dict(format="carry", decay_everything=True, weight_decay=5.0, clip_norm=100.0),
        dict(digits="1x1-2x2", positions="place+alibi+sinusoidal"),
        dict(**NEW_BLOCK, optimizer="muon"),
        dict(optimizer="sgd"),
    ],
)
def test_fast_steps_in_micro_batches_equal_readable_steps_on_the_whole_batch(settings):
    recipe = tiny_recipe(layers=2, epsilon=1e-4, **settings)
    (fast, state), (readable, true) = after_steps(CpuBackend(2), recipe, 64), after_steps(Backend(), recipe, 10**6)
    assert fast[:2] == pytest.approx(readable[:2], rel=1e-4)
    assert tensors_that_differ(recipe, state, true) == []


@pytest.mark.parametrize("factor", [0.0, 0.99, np.nan])
def test_that_comparison_fails_when_any_one_tensor_is_off(factor):
    recipe = tiny_recipe()
    start, true = first_weights(recipe), after_steps(Backend(), recipe)[1]
    for name in start:
        off = true.mapped(np.copy)
        off.weights[name] = start[name] + factor * (true.weights[name] - start[name])
        assert tensors_that_differ(recipe, off, true) == [name]
        for moment in ("m", "v"):
            off = true.mapped(np.copy)
            off.moments[moment][name] *= factor
            assert tensors_that_differ(recipe, off, true) == [f"{moment}.{name}"]


def test_threads_and_worker_processes_change_no_bit():
    recipe, joined = tiny_recipe(batch_size=40), []

    def wait_for_workers(trainer):
        joined.append(len(trainer.workers.ready))
        for pipe in trainer.workers.starting:
            assert pipe.poll(60)

    alone = after_steps(CpuBackend(1), recipe, 64)[1].weights
    assert same_bits(alone, after_steps(CpuBackend(5), recipe, 64)[1].weights)
    assert same_bits(alone, after_steps(CpuBackend(2, processes=True), recipe, 64, wait_for_workers)[1].weights)
    assert joined == [0, 0, 1]


def test_a_process_takes_over_what_a_slow_one_has_not_begun():
    recipe = tiny_recipe(batch_size=40)
    parts = [part.micro_batch for part in micro_batches.split(draw_batch(recipe, HardProblems(), 1)[1], 256)]
    workers, sent = Workers(2, FlatLayout(recipe)), []
    gradients = partial(loss_and_gradients, REFERENCE, recipe.model_config)
    # This worker wakes only when it is waited for.
    workers.ready = [SimpleNamespace(send=sent.append, recv=lambda: workers.shared.compute(None, sent[-1]))]
    for _ in range(2):
        _, total = workers.accumulate(gradients, first_weights(recipe), parts)
    assert len(sent) == 2 and same_bits(total, accumulate(gradients, first_weights(recipe), parts)[1])


def test_micro_batches_cover_the_batch_and_stay_small():
    _, batch = draw_batch(tiny_recipe(batch_size=2048), HardProblems(), 1)
    parts = micro_batches.split(batch, 1024)
    assert sorted(np.concatenate([part.where[0] for part in parts])) == list(range(2048))
    assert max(part.micro_batch.tokens.size for part in parts) < 1100
    assert sum(part.micro_batch.loss_weights.sum() for part in parts) == pytest.approx(1)


@pytest.mark.slow
def test_evaluating_and_saving_change_no_weight(tmp_path):
    def weights(folder=None, **settings):
        recipe = tiny_recipe(max_steps=25, eval_samples=10, **settings)
        return tinyarith.fit(recipe, folder=folder, device="cpu", progress=False).weights

    assert same_bits(weights(), weights(tmp_path / "run", eval_every=7, save_every=3))
    assert not same_bits(weights(), weights(seed=1))


@pytest.mark.slow
def test_a_small_model_learns_a_small_task():
    sums = dict(format="carry-bare", op_probs=(1, 0, 0, 0, 0), largest_operand=99, operands="uniform")
    recipe = tiny_recipe(**sums, width=32, heads=4, batch_size=32, max_steps=1500, warmup_steps=50, learning_rate=1e-2)
    correct, total = tinyarith.fit(recipe, device="cpu", threads=1, progress=False).evaluate(500).score.by_op()["+"]
    assert correct / total > 0.7


@pytest.mark.parametrize(("target", "min_steps", "stops_at"), [(0.0, 0, 2), (0.0, 3, 4), (0.0, 99, 6), (0.9, 0, 6)])
def test_a_run_stops_at_the_first_evaluation_that_reaches_its_target(target, min_steps, stops_at):
    recipe, rows = tiny_recipe(eval_every=2, eval_samples=10, target_accuracy=target, min_steps=min_steps), []
    model = tinyarith.fit(recipe, callback=rows.append, device="cpu", progress=False)
    assert model.step == rows[-1]["step"] == stops_at
