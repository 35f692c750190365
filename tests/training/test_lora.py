"""LoRA on our own models. tests/exchange/test_tuning.py has it on a Hugging Face one."""

from dataclasses import replace

import numpy as np
import pytest

import tinyarith
from tests.support import NEW_BLOCK, assert_is_gradient, assert_refused, random_model, run, same_bits, untrained
from tinyarith.backends.cpu.table import FROZEN_HEAD
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.explorer.models import load_models
from tinyarith.model.weights import is_adapter
from tinyarith.ops.table import REFERENCE
from tinyarith.training.step import loss_and_gradients


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    untrained().save(path := tmp_path_factory.mktemp("lora") / "start.safetensors")
    return path


@pytest.fixture(scope="module")
def tuned(start):
    recipe = replace(untrained().recipe, lora=2, learning_rate=0.05, optimizer="muon")
    model = tinyarith.fit(recipe, init_params=start, device="cpu", threads=1, progress=False)
    model.save(start.with_name("tuned.safetensors"))
    return start.with_name("tuned.safetensors")


@pytest.mark.parametrize(("ops", "block"), [(REFERENCE, dict(loops=2)), (FROZEN_HEAD, {}), (FROZEN_HEAD, NEW_BLOCK)])
def test_only_the_adapters_have_gradients_and_those_are_right(ops, block):
    config, w = random_model("learned+rope", lora=3, **block)
    batch = MicroBatch(np.array([[1, 4, 4, 0]]), np.array([[4, 0, 2]]), np.array([[0.2, 0.3, 0.5]]), first=1)
    _, grads = loss_and_gradients(ops, config, w, batch)
    assert grads.keys() == set(filter(is_adapter, w)) and len(grads) == 16
    for name, grad in grads.items():
        assert_is_gradient(grad, lambda: loss_and_gradients(ops, config, w, batch)[0].loss, w[name], entries=1)


def test_the_base_stays_and_every_tool_computes_the_tuned_model(start, tuned, tmp_path):
    before, model, tokens = tinyarith.load(start), tinyarith.load(tuned), [[1, 2, 11, 3]]
    assert same_bits(before.weights, {name: model.weights[name] for name in before.weights})
    assert abs(model.logits(tokens) - before.logits(tokens)).max() > 0.1
    model.export(tmp_path)
    (in_page,) = load_models([str(tuned)]).values()
    for merged in (tinyarith.load(tmp_path / "weights.safetensors"), tinyarith.from_weights(*in_page[:2])):
        assert merged.weights.keys() == before.weights.keys()
        np.testing.assert_allclose(merged.logits(tokens), model.logits(tokens), atol=1e-4)


@pytest.mark.parametrize(("first", "rank"), [("start", 2), ("tuned", 2), ("tuned", 3), ("tuned", 0)])
def test_a_run_begins_with_what_its_start_computes(first, rank, request):
    model = tinyarith.load(path := request.getfixturevalue(first))
    recipe = replace(model.recipe, lora=rank, learning_rate=1e-12, max_steps=1)
    begun = tinyarith.fit(recipe, init_params=path, device="cpu", threads=1, progress=False)
    np.testing.assert_allclose(begun.logits([[1, 2, 11, 3]]), model.logits([[1, 2, 11, 3]]), atol=1e-4)


def test_an_audit_explains_an_adapters_gradient(tuned):
    step = tinyarith.trace("1+2", tuned)
    op = step["blocks.0.mlp.up"]
    for name, index in (("y", (0, 3, 5)), ("dx", (0, 8, 5)), ("dlora_a", (5, 1)), ("dlora_b", (1, 5))):
        working = op.explain(f"{name}[{','.join(map(str, index))}]")
        assert op[name][index] and working.value == pytest.approx(op[name][index], rel=1e-3)


def test_lora_needs_a_start_and_our_block(tuned, tmp_path):
    assert_refused(run("train", "--lora=2", "--device=cpu", "--runs-dir", tmp_path), "needs --init-params")
    (tmp_path / "mine.py").write_text("def forward(ops, w, x): return x, {}\ndef backward(ops, dy, s): return dy, {}")
    assert_refused(run("ask", "1+2", "--checkpoint", tuned, "--ops", tmp_path / "mine.py"), "with LoRA")
