"""GELU, in place, on stretches short enough to stay in the cache from the first pass to the last."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinyarith.ops.arrays import Array
from tinyarith.ops.gelu import CUBIC, SCALE

STRETCH = 2**18


class Saved(NamedTuple):
    x: Array
    gate: Array
    y: Array


def forward(x: Array) -> tuple[Array, Saved]:
    saved = Saved(x, np.empty(x.shape, x.dtype), np.empty(x.shape, x.dtype))
    for part, gate, y in _stretches(*saved):
        np.square(part, out=gate)
        gate *= SCALE * CUBIC
        gate += SCALE
        gate *= part
        np.tanh(gate, out=gate)
        gate *= 0.5
        gate += 0.5
        np.multiply(part, gate, out=y)
    return saved.y, saved


def backward(dy: Array, saved: Saved) -> Array:
    dx = np.empty(dy.shape, dy.dtype)
    for x, gate, y, upstream, slope in _stretches(*saved, dy, dx):
        np.square(x, out=slope)
        slope *= 6 * SCALE * CUBIC
        slope += 2 * SCALE
        slope *= y
        slope *= 1 - gate
        slope += gate
        slope *= upstream
    return dx


def _stretches(*arrays: Array) -> Iterator[list[Array]]:
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, len(flat[0]), STRETCH):
        yield [array[start : start + STRETCH] for array in flat]
