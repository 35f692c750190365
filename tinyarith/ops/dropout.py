"""Dropout: in training, zero each number with probability `rate`, and scale up the rest so that the mean stays.

    y = x * kept / (1 - rate)

`kept` is 1 for a number that survives and 0 for one that is dropped. The gradient goes through the same mask:

    dx = dy * kept / (1 - rate)
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.spec import Spec


class Saved(NamedTuple):
    kept: Array  # (B, T, C)
    rate: float


def forward(x: Array, kept: Array, rate: float) -> tuple[Array, Saved]:
    return x * kept / (1 - rate), Saved(kept, rate)  # (B, T, C)


def backward(dy: Array, saved: Saved) -> Array:
    kept, rate = saved
    return dy * kept / (1 - rate)  # (B, T, C)


def draw_mask(x: Array, seeds: Array, call: int, first: int, rate: float) -> Array:
    """Each entry is a hash of its row's seed, the call and its own place, so that every device draws the same mask."""
    (_, T, C), xp = x.shape, array_module(x)
    places = xp.arange(first * C, (first + T) * C, dtype="uint32").reshape(T, C)
    bits = _scramble(_scramble(seeds.astype("uint32") + call)[:, None, None] + places)  # (B, T, C)
    return (bits >> 8 >= int(rate * 2**24)).astype(x.dtype)


def _scramble(bits: Array) -> Array:
    """The last step of MurmurHash3: each bit of the input flips each bit of the result about half of the time."""
    bits = (bits ^ bits >> 16) * 0x85EBCA6B
    bits = (bits ^ bits >> 13) * 0xC2B2AE35
    return bits ^ bits >> 16


SPEC = Spec(
    name="dropout", inputs=dict(x="B T C", kept="B T C"), outputs=dict(y="B T C"), constants=("kept",), flops=(2, 2)
)
