"""The checks of "A recurrence in the place of attention". The op and the block are each marked without the other."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

import tinyarith
from marking import Work, require, require_agreement, require_audit, require_close, require_finite
from tinyarith.classroom.exercises.bound_ops import BlockOps
from tinyarith.classroom.gradient_check import check_gradients, numeric_gradient
from tinyarith.model.block import Span
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, shapes_of_block
from tinyarith.ops import gelu, layer_norm
from tinyarith.ops.arrays import Array
from tinyarith.ops.spec import Spec
from tinyarith.ops.table import REFERENCE

B, T, C = 2, 5, 4
CONFIG = ModelConfig(10, T, layers=1, width=C, heads=1)


def scan(values: Array, scores: Array, bias: Array) -> Array:
    """With the recurrence multiplied out: each value enters through its gate, and fades at every later one."""
    z, y = 1 / (1 + np.exp(-scores - bias)), np.zeros(values.shape)
    for t, s in zip(*np.tril_indices(values.shape[1]), strict=True):
        y[:, t] += values[:, s] * z[:, s] * (1 - z[:, s + 1 : t + 1]).prod(1)
    return y


class MeasuredScan:
    """Stands in for the student's op while the block is marked. Its gradients are measured, so it gives none away."""

    SPEC = Spec(
        name="scan", inputs=dict(values="B T C", scores="B T C", bias="C"), outputs=dict(y="B T C"), flops=(0, 0)
    )

    @staticmethod
    def forward(*inputs: Array) -> tuple[Array, tuple[Array, ...]]:
        return scan(*inputs), inputs

    @staticmethod
    def backward(dy: Array, inputs: tuple[Array, ...]) -> tuple[Array, ...]:
        def gradient(i: int) -> Array:
            return numeric_gradient(lambda x: (dy * scan(*inputs[:i], x, *inputs[i + 1 :])).sum(), inputs[i])

        return tuple(map(gradient, range(3)))


def op_inputs(work: Work, length: int = T) -> tuple[Weights, Array]:
    inputs = work.normal(values=(B, length, C), scores=(B, length, C), bias=(C,), dy=(B, length, C))
    return inputs, inputs.pop("dy")


def require_op_gradient(work: Work, name: str) -> None:
    op, (inputs, dy) = work["Scan"], op_inputs(work)
    grads = dict(zip(inputs, op.backward(dy, op.forward(*inputs.values())[1]), strict=True))
    require(np.any(grads[name]), f"d{name} is all zeros")
    require_agreement(check_gradients(lambda x: (dy * op.forward(*x.values())[0]).sum(), inputs, {name: grads[name]}))


def block_shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    kept, width = {name: x for name, x in shapes_of_block(config).items() if name != "attn.qkv"}, config.width
    return kept | {"scan.values": (width, width), "scan.scores": (width, width), "scan.bias": (width,)}


@contextmanager
def block_inputs(work: Work) -> Iterator[tuple[Weights, Array, Array]]:
    w = work.normal(**block_shapes(CONFIG), x=(B, T, C), dy=(B, T, C))
    with patch.dict(work.names, Scan=MeasuredScan):
        yield w, w.pop("x"), w.pop("dy")


def ops_for(work: Work, w: Weights) -> BlockOps:
    return BlockOps(REFERENCE, CONFIG, w, Span(), settings=work["SETTINGS"])


def scan_value(work: Work) -> None:
    for length in (1, T):
        inputs = op_inputs(work, length)[0].values()
        require_close("y", work["Scan"].forward(*inputs)[0], scan(*inputs))


def scan_extremes(work: Work) -> None:
    inputs, dy = op_inputs(work, 200)
    y, saved = work["Scan"].forward(*(inputs | {"scores": 1000 * inputs["scores"]}).values())
    require_finite([y, *work["Scan"].backward(dy, saved)], "on 200 tokens with scores in the thousands")


def scan_dvalues(work: Work) -> None:
    require_op_gradient(work, "values")


def scan_dscores(work: Work) -> None:
    require_op_gradient(work, "scores")


def scan_dbias(work: Work) -> None:
    require_op_gradient(work, "bias")


def first_weights(work: Work) -> None:
    config = ModelConfig(10, T, layers=1, width=100, heads=1)
    ours, wanted = work.normal(**shapes_of_block(config)), block_shapes(config)
    w, again = (work["first_weights"](dict(ours), {"gate_bias": 2.5}, np.random.default_rng(work.seed)) for _ in "12")
    odd = sorted({name for name, _ in wanted.items() ^ {name: np.shape(x) for name, x in w.items()}.items()})
    require(not odd, f"missing, not wanted, or of the wrong shape: {', '.join(odd)}")
    require_close("with gate_bias=2.5, scan.bias", w["scan.bias"], np.full(100, 2.5))
    for name in sorted(ours.keys() & wanted.keys()):
        require(np.array_equal(w[name], ours[name]), f"{name} must start as it does in our block")
    for name in ("scan.values", "scan.scores"):
        require(0.09 < (spread := w[name].std()) < 0.11, f"with C = 100, {name} has a deviation of {spread:.2g}")
        require(np.array_equal(w[name], again[name]), f"{name} must be drawn from `rng`")


def block_forward(work: Work) -> None:
    with block_inputs(work) as (w, x, _):
        found = work["forward"](ops_for(work, w), w, x)[0]
    h = layer_norm.forward(x, w["attn_norm.gain"], w["attn_norm.bias"])[0]
    x = x + scan(h @ w["scan.values"], h @ w["scan.scores"], w["scan.bias"]) @ w["attn.out"]
    h = layer_norm.forward(x, w["mlp_norm.gain"], w["mlp_norm.bias"])[0]
    require_close("the output", found, x + gelu.forward(h @ w["mlp.up"])[0] @ w["mlp.down"])


def block_backward(work: Work) -> None:
    with block_inputs(work) as (w, x, dy):

        def weighted_output(nudged: Weights) -> float:
            return (dy * work["forward"](ops_for(work, nudged), nudged, nudged["x"])[0]).sum()

        ops = ops_for(work, w)
        dx, grads = work["backward"](ops, dy, work["forward"](ops, w, x)[1])
        require(w.keys() <= grads.keys(), f"there is no gradient for {', '.join(sorted(w.keys() - grads.keys()))}")
        claimed = {"x": dx} | {name: grads[name] for name in w}
        require_agreement(check_gradients(weighted_output, w | {"x": x}, claimed, directions=1))


def audit(work: Work) -> None:
    recipe = tinyarith.make_recipe("multiply", digits="1x1", layers=2, width=8, heads=2, seed=work.seed)
    require_audit(tinyarith.trace(["7*8", "3*2"], recipe, ops=work.path), ["blocks.0.scan", "blocks.1.scan"])


MARKS = {
    scan_value: 3,
    scan_extremes: 1,
    scan_dvalues: 2,
    scan_dscores: 3,
    scan_dbias: 1,
    first_weights: 2,
    block_forward: 3,
    block_backward: 3,
    audit: 2,
}
