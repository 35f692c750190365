import inspect
from dataclasses import replace

import numpy as np
import pytest

import tinyarith
from tests.support import assert_is_gradient, assert_refused, random_model, run, same_bits, tiny_recipe
from tinyarith.backends.base import Backend
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.classroom.exercises import plain_block
from tinyarith.errors import InputError
from tinyarith.model import decoding, transformer
from tinyarith.model.block import Span
from tinyarith.ops.dropout import draw_mask
from tinyarith.ops.table import REFERENCE
from tinyarith.training import loop
from tinyarith.training.state import RunState

TOKENS = np.array([[1, 2, 3, 1, 5], [4, 0, 6, 6, 2]])


def test_two_loops_are_a_model_twice_as_deep_with_its_weights_copied():
    config, w = random_model("rope", loops=2)
    copies = {name.replace(f".{n}.", f".{n + 2}."): x for name, x in w.items() for n in (0, 1) if f".{n}." in name}
    deep = replace(config, layers=4, loops=1), w | copies
    assert np.array_equal(*(transformer.forward(REFERENCE, *model, TOKENS)[0] for model in ((config, w), deep)))
    assert np.array_equal(*(decoding.decode(REFERENCE, *model, TOKENS, 5).margins for model in ((config, w), deep)))


def test_the_gradient_with_loops_and_dropout():
    (config, w), span = random_model("learned", loops=2), Span(2, seeds=np.array([5, 9], np.int32), dropout=0.3)
    logits, saved = transformer.forward(REFERENCE, config, w, TOKENS, span)
    upstream = np.random.default_rng(1).standard_normal(logits.shape)
    grads = transformer.backward(REFERENCE, config, upstream, saved)
    for name in ("blocks.0.attn.qkv", "blocks.1.mlp.down", "blocks.1.mlp_norm.gain", "token_embedding"):
        assert_is_gradient(
            grads[name],
            lambda: (transformer.forward(REFERENCE, config, w, TOKENS, span)[0] * upstream).sum(),
            w[name],
            4,
        )
    masks = [
        saved[f"blocks.{n}"][f"{branch}_drop"].kept[:, -3:].tobytes() for n in range(4) for branch in ("attn", "mlp")
    ]
    assert len(set(masks)) == 8
    whole = transformer.forward(REFERENCE, config, w, TOKENS, span._replace(first=0))[0]
    np.testing.assert_allclose(logits, whole[:, 2:])


def test_a_mask_drops_its_share_with_no_pattern():
    x, seeds = np.empty((50, 40, 64)), np.arange(50, dtype=np.int32) * 7919
    kept, other = (draw_mask(x, seeds, call, 0, 0.2) - 0.8 for call in (0, 1))
    assert abs(kept.mean()) < 0.004
    for neighbour in (other, *(np.roll(kept, 1, axis) for axis in range(3))):
        assert abs((kept * neighbour).mean()) < 0.002


def test_dropout_is_only_in_training_and_resumes_to_the_same_bits():
    recipe = tiny_recipe(dropout=0.2)
    whole, parts = RunState.fresh(recipe), RunState.fresh(recipe)
    loop.train(whole, CpuBackend(threads=2), loop.Callbacks())
    while not parts.finished:
        loop.train(parts, CpuBackend(threads=1), loop.Callbacks(should_stop=lambda: True))
    weights = whole.train_state.weights
    assert same_bits(weights, parts.train_state.weights)
    loop.train(plain := RunState.fresh(tiny_recipe()), Backend(), loop.Callbacks())
    assert not np.allclose(weights["head"], plain.train_state.weights["head"], atol=1e-4)
    assert np.array_equal(*(tinyarith.from_weights(each, weights).logits(TOKENS) for each in (recipe, plain.recipe)))


def test_a_practice_block_with_dropout_calls_trains_as_ours(tmp_path):
    source = inspect.getsource(plain_block)
    for branch, sum_ in (("attn", "    x = ops.add(x, h)"), ("mlp", "    y = ops.add(x, h)")):
        source = source.replace(sum_, f"    h, saved['{branch}'*2] = ops.dropout.forward(h)\n{sum_}")
    source = source.replace('(dy, saved["mlp.down"]', "(ops.dropout.backward(dy, saved['mlp'*2]), saved['mlp.down']")
    source = source.replace('(dx, saved["attn.out"]', "(ops.dropout.backward(dx, saved['attn'*2]), saved['attn.out']")
    (tmp_path / "mine.py").write_text(source, "utf-8")
    ours, theirs = (tinyarith.trace("1+2", tiny_recipe(dropout=0.5), ops=ops) for ops in (None, tmp_path / "mine.py"))
    np.testing.assert_allclose(theirs.grads["token_embedding"], ours.grads["token_embedding"], atol=1e-6)


def test_what_cannot_loop_refuses(tmp_path):
    tinyarith.fit(tiny_recipe(loops=2, max_steps=1), progress=False, device="cpu").save(
        path := tmp_path / "looped.safetensors"
    )
    assert_refused(run("export", "--checkpoint", path, "--out", tmp_path / "out"), "--loops 2")
    assert_refused(run("explore", "--checkpoint", path, "--out", tmp_path / "page.html"), "--loops 2")
    with pytest.raises(InputError, match="local"):
        tinyarith.make_recipe("proved", loops=2)
