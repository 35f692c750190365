"""Whole steps and whole runs of the fused tier, through the launcher, cuBLAS and the graph."""

import signal
from dataclasses import replace

import numpy as np
import pytest

from tests.gpu.small_runs import (
    MODERN_BLOCK,
    batch_at,
    every_model,
    first_state,
    model_recipe,
    run_train,
    small_recipe,
    take_steps,
    train_flags,
)
from tinyarith import doctor
from tinyarith.backends.base import Backend
from tinyarith.backends.choose import TABLES, choose_backend
from tinyarith.backends.gpu import optim
from tinyarith.backends.gpu import trainer as fused_trainer
from tinyarith.backends.gpu.backend import GpuBackend
from tinyarith.backends.gpu.device import FIRST_WITH_BF16, Device
from tinyarith.backends.gpu.self_test import find_fault
from tinyarith.backends.gpu.trainer import FusedTrainer
from tinyarith.data.sampler import Sampler
from tinyarith.errors import DivergedError
from tinyarith.evaluation.scoring import Predictor
from tinyarith.introspection.compare import relative_error
from tinyarith.optim.table import OPTIMIZERS
from tinyarith.storage.checkpoint import load_checkpoint, shipped_models
from tinyarith.storage.resume_file import load_state
from tinyarith.storage.run_folder import RESUME_FILE
from tinyarith.tasks.catalogue import PRESETS
from tinyarith.tasks.recipes import make_recipe
from tinyarith.training.state import TrainState

TOLERANCE = {"float32": 1e-4, "fp16": 1e-2, "bf16": 8e-2}
# Local attention, loss terms and LoRA have no kernels: see test_local_attention.py and test_loss_terms.py.
PLAIN_TIER = {"proved", "method", "direct", "4x4-direct", "pretrained"}


def fused_steps(device, recipe, count, **options):
    return take_steps(FusedTrainer(device, recipe, first_state(recipe), **options), count)


def reference_steps(recipe, count):
    return take_steps(Backend().trainer(recipe, first_state(recipe)), count)


def assert_same_bits(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], name)


@every_model
def test_steps_match_the_reference_steps(device, model):
    recipe, tolerance = replace(model_recipe(model), learning_rate=1e-3), TOLERANCE[device.real]
    (reports, tensors), (true_reports, true_tensors) = fused_steps(device, recipe, 3), reference_steps(recipe, 3)
    np.testing.assert_allclose(
        [(r.loss, r.grad_norm) for r in reports], [(r.loss, r.grad_norm) for r in true_reports], rtol=tolerance / 4
    )
    counted = batch_at(recipe, 3).in_loss
    assert relative_error(reports[2].token_losses[counted], true_reports[2].token_losses[counted]) < tolerance
    for name, mean in true_tensors.moments["m"].items():
        assert relative_error(tensors.moments["m"][name], mean) < tolerance, name


@pytest.mark.parametrize(
    "settings", [dict(clip_norm=0.1), dict(clip_norm=100.0, decay_everything=True, **MODERN_BLOCK)]
)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_update_is_the_readable_one(gpu, optimizer, settings):
    # With so large an epsilon, an update depends smoothly on its gradient, and clipping shows.
    recipe = small_recipe(weight_decay=0.5, epsilon=1e-3, optimizer=optimizer, **settings)
    found, expected = fused_steps(Device(gpu, "float32"), recipe, 4)[1], reference_steps(recipe, 4)[1]
    for name, start in first_state(recipe).weights.items():
        assert relative_error(found.weights[name] - start, expected.weights[name] - start) < 1e-3, name
    assert found.moments.keys() == expected.moments.keys()
    for moment, tensors in expected.moments.items():
        assert max(relative_error(found.moments[moment][name], x) for name, x in tensors.items()) < 1e-3, moment


def test_more_tensors_than_one_launch_takes_and_larger_than_one_block(gpu, monkeypatch):
    monkeypatch.setattr(optim, "LIST_LENGTH", 3)
    recipe = small_recipe(width=32, batch_size=1, epsilon=1e-3, optimizer="muon")
    (reports, found), (true_reports, expected) = (
        fused_steps(Device(gpu, "float32"), recipe, 1),
        reference_steps(recipe, 1),
    )
    assert reports[0].grad_norm == pytest.approx(true_reports[0].grad_norm, rel=1e-4)
    for name, start in first_state(recipe).weights.items():
        assert relative_error(found.weights[name] - start, expected.weights[name] - start) < 2e-3, name


def test_a_graph_gives_the_bits_of_eager_steps_and_a_seed_repeats(device):
    recipe = small_recipe(layers=1, batch_size=2, max_steps=12)  # more steps than can be in flight
    runs = [fused_steps(device, recipe, 12, graph=graph) for graph in (True, True, False)]
    for reports, tensors in runs[1:]:
        assert [(r.loss, r.grad_norm) for r in reports] == [(r.loss, r.grad_norm) for r in runs[0][0]]
        assert_same_bits(tensors.weights, runs[0][1].weights)
    expected = [report.loss for report in reference_steps(recipe, 12)[0]]
    np.testing.assert_allclose([report.loss for report in runs[0][0]], expected, rtol=TOLERANCE[device.real] / 4)


def test_a_few_dozen_steps_bring_the_loss_down(device):
    recipe = small_recipe(format="carry", layers=1, max_steps=40, learning_rate=1e-2)
    losses = [report.loss for report in fused_steps(device, recipe, 40)[0]]
    assert np.mean(losses[-5:]) < 0.5 * losses[0]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_overflow_skips_the_update_and_halves_the_loss_scale(gpu, optimizer):
    recipe = small_recipe(layers=1, optimizer=optimizer)
    trainer = FusedTrainer(Device(gpu, "fp16"), recipe, first_state(recipe), loss_scale=2.0**24)
    reports, tensors = take_steps(trainer, 2)
    assert all(np.isfinite(report.loss) and not np.isfinite(report.grad_norm) for report in reports)
    assert trainer.loss_scale() == 2.0**22
    np.testing.assert_equal(tuple(tensors), tuple(first_state(recipe)))


def test_the_loss_scale_grows_while_nothing_overflows(gpu, monkeypatch):
    monkeypatch.setattr(fused_trainer, "GROW_EVERY", 2)
    recipe = small_recipe(layers=1)
    trainer = FusedTrainer(Device(gpu, "fp16"), recipe, first_state(recipe), loss_scale=8.0)
    norms = [report.grad_norm for report in take_steps(trainer, 5)[0]]
    assert trainer.loss_scale() == 32
    np.testing.assert_allclose(norms, [report.grad_norm for report in reference_steps(recipe, 5)[0]], rtol=0.02)


@every_model
def test_decoding_matches_the_cpu(gpu, model):
    recipe = model_recipe(model)
    weights, problems = first_state(recipe).weights, recipe.data.held_out(5)
    ours, theirs = (replace(Predictor.of(b, recipe, weights), shift=1) for b in (choose_backend("gpu"), Backend()))
    assert ours.ops.name == "fused"
    found, expected = ours.answer(problems), theirs.answer(problems)
    np.testing.assert_array_equal(found.tokens, expected.tokens)
    np.testing.assert_allclose(found.margins, expected.margins, atol=1e-4)
    assert ours.token_accuracy(problems) == theirs.token_accuracy(problems)


def test_decoding_uses_a_replaced_entry_of_the_table_for_every_token(gpu):
    backend, recipe = choose_backend("gpu"), small_recipe()
    ops = backend.inference_ops(recipe)
    sevens = replace(ops, pick=lambda logits: (ops.to_device(np.full((2, 1), 7)), ops.pick(logits)[1]))
    decoded = backend.decode(
        sevens, recipe.model_config, ops.load(first_state(recipe).weights), np.ones((2, 3), int), 4
    )
    assert decoded.tokens.tolist() == 2 * [4 * [7]]


@pytest.mark.parametrize("preset", ["quick", "reference", "any-length"])
def test_the_self_test_passes_at_the_shapes_of_a_preset(gpu, preset):
    device = Device(gpu, "bf16" if gpu.capability >= FIRST_WITH_BF16 else "fp16")
    assert find_fault(device, make_recipe(preset), training=True) == ""


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - PLAIN_TIER))
def test_a_preset_passes_the_self_test_and_takes_its_first_step_in_fp16(gpu, preset, tmp_path):
    (data := tmp_path / "squares.csv").write_text("prompt,completion\n" + "".join(f"{n},{n * n}\n" for n in range(99)))
    (text := tmp_path / "squares.txt").write_text("".join(f"{n * n}\n" for n in range(99)))
    running = dict(task=text, read_as="text", context=8, layers=1)
    own = {"own-task": dict(task=data), "list": dict(task=text, read_as="list"), "text": running, "nanogpt": running}
    recipe = make_recipe(preset, **own.get(preset, {}))
    device = Device(gpu, "fp16")
    assert find_fault(device, recipe, training=True) == ""

    # A token's gradient shrinks as the batch grows. With this scale, it is as near to underflow as in a whole batch.
    small = replace(recipe, batch_size=max(2, recipe.group_size))
    scale = fused_trainer.FIRST_SCALE * small.batch_size / recipe.batch_size
    found, expected = fused_steps(device, small, 1, loss_scale=scale)[1], reference_steps(small, 1)[1]
    for name, mean in expected.moments["m"].items():
        assert relative_error(found.moments["m"][name], mean) < TOLERANCE["fp16"], name


@pytest.mark.parametrize("name", sorted(set(shipped_models()) - PLAIN_TIER))
def test_trained_weights_do_not_overflow_fp16(gpu, name):
    """Activations grow as a model learns, and fp16 ends at 65,504."""
    checkpoint = load_checkpoint(name)
    recipe = replace(checkpoint.recipe, batch_size=2)
    start = TrainState.start(recipe, checkpoint.weights)
    trainers = FusedTrainer(Device(gpu, "fp16"), recipe, start, loss_scale=64.0), Backend().trainer(recipe, start)
    found, expected = (take_steps(trainer, 1)[0][0][:2] for trainer in trainers)
    np.testing.assert_allclose(found, expected, rtol=0.05, atol=1e-3)


def test_resetting_the_optimiser_clears_its_moments(gpu):
    recipe = small_recipe(layers=1, batch_size=2)
    for backend in (GpuBackend(gpu, table) for table in TABLES):
        _, before = take_steps(trainer := backend.trainer(recipe, first_state(recipe)), 1)
        trainer.reset_optimizer()
        after = trainer.snapshot()
        assert before.moments["v"]["head"].any() and np.array_equal(before.weights["head"], after.weights["head"])
        assert not any(x.any() for moments in after.moments.values() for x in moments.values())


def test_the_doctor_passes_a_step_in_fp16(gpu):
    backend = GpuBackend(gpu, precision="fp16")
    passed, detail = doctor._training_step(backend)
    assert passed and backend.description.endswith("(fused kernels, fp16)"), detail


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_self_test_passes_for_the_modern_block_and_each_optimizer(device, optimizer):
    assert find_fault(device, small_recipe(optimizer=optimizer, **MODERN_BLOCK), training=True) == ""


def test_a_run_that_diverges_names_the_first_step_that_did(gpu):
    recipe = small_recipe(layers=1, batch_size=2)
    state = first_state(recipe)
    state.weights["head"][0, 0] = np.nan
    with pytest.raises(DivergedError, match="loss at step 1 is nan"):
        take_steps(FusedTrainer(Device(gpu, "float32"), recipe, state), 3)


@pytest.mark.gpu
def test_full_batches_of_the_reference_preset_match_the_plain_tier(real_gpu):
    recipe = make_recipe("reference")
    fused, plain = (GpuBackend(real_gpu, table).trainer(recipe, first_state(recipe)) for table in TABLES)
    assert isinstance(fused, FusedTrainer)
    found, expected = ([report[:2] for report in take_steps(each, 3)[0]] for each in (fused, plain))
    np.testing.assert_allclose(found, expected, rtol=0.03)


def stop_at_step_3(capsys, monkeypatch, flags):
    def note_and_interrupt(sampler, step, *rest, note=Sampler.note):
        if step == 3:
            signal.raise_signal(signal.SIGINT)
        note(sampler, step, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Sampler, "note", note_and_interrupt)
        assert run_train(capsys, *flags)[0] == 130


def test_a_stopped_run_resumes_to_the_same_bits(device, tmp_path, capsys, monkeypatch):
    settings = dict(device="gpu", precision=device.real, layers=1, batch_size=2)
    monkeypatch.setattr(fused_trainer, "GROW_EVERY", 2)  # so that the loss scale must be restored too
    status, _, said = run_train(capsys, *train_flags(tmp_path, "whole", **settings))
    assert (status, said) == (0, [])
    stop_at_step_3(capsys, monkeypatch, train_flags(tmp_path, "broken", **settings))
    status, summary, said = run_train(capsys, "--resume", str(tmp_path / "broken"))
    assert (status, summary["device"], summary["resumed_from"], said) == (0, "gpu", 3, [])
    whole, broken = (load_state(tmp_path / name / RESUME_FILE) for name in ("whole", "broken"))
    assert_same_bits(whole.train_state.weights, broken.train_state.weights)
    assert whole.loss_scale == broken.loss_scale


@pytest.mark.parametrize(("before", "after"), [("gpu", "cpu"), ("cpu", "gpu")])
def test_a_run_moves_between_gpu_and_cpu(gpu, tmp_path, capsys, monkeypatch, before, after):
    settings = dict(precision="float32", layers=1, epsilon=1e-4, threads=1, eval_every=6, eval_samples=2)
    run_train(capsys, *train_flags(tmp_path, "cpu", device="cpu", **settings))
    stop_at_step_3(capsys, monkeypatch, train_flags(tmp_path, "moved", device=before, **settings))
    flags = ("--resume", str(tmp_path / "moved"), "--device", after, "--precision", "float32", "--threads", "1")
    status, summary, said = run_train(capsys, *flags)
    assert (status, summary["device"], summary["resumed_from"], said) == (0, after, 3, [])
    moved, stayed = (load_checkpoint(tmp_path / name).weights for name in ("moved", "cpu"))
    for name, weight in stayed.items():
        np.testing.assert_allclose(moved[name], weight, atol=1e-4, err_msg=name)
