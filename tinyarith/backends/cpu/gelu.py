"""GELU, in place, on stretches short enough to stay in the cache from the first pass to the last.

Since y = x * gate, its slope is gate + y * (1 - gate) * 2 * inner'.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinyarith.backends.cpu import memory
from tinyarith.ops.arrays import Array
from tinyarith.ops.gelu import CUBIC, SCALE

STRETCH = 2**15


class Saved(NamedTuple):
    slope: Array


def forward(x: Array) -> tuple[Array, Saved]:
    """The slope is worked out now, while all that it needs is in the cache."""
    y, slope = memory.like(x), memory.like(x)
    gates = memory.empty((STRETCH,), x.dtype)
    for part, out, work in _stretches(x, y, slope):
        gate = gates[: len(part)]
        np.square(part, out=work)
        work *= SCALE * CUBIC
        work += SCALE
        _gate(np.multiply(work, part, out=gate))
        np.multiply(part, gate, out=out)
        work *= 6
        work -= 4 * SCALE  # now twice the slope of `inner`
        work *= out
        np.subtract(1, gate, out=gate)
        work -= 1
        work *= gate
        work += 1  # gate + y * (1 - gate) * 2 * inner'
    return y, Saved(slope)


def backward(dy: Array, saved: Saved) -> Array:
    return np.multiply(dy, saved.slope, out=memory.like(dy))


def forward_only(x: Array) -> tuple[Array, None]:
    y = memory.like(x)
    for part, out in _stretches(x, y):
        np.square(part, out=out)
        out *= SCALE * CUBIC
        out += SCALE
        out *= part
        _gate(out)
        out *= part
    return y, None


def _gate(inner: Array) -> None:
    np.tanh(inner, out=inner)
    inner *= 0.5
    inner += 0.5


def _stretches(*arrays: Array) -> Iterator[list[Array]]:
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, len(flat[0]), STRETCH):
        yield [array[start : start + STRETCH] for array in flat]
