"""The KV cache. A later token never changes an earlier key or value, so decoding keeps them."""

from tinyarith.ops.arrays import Array, array_module


def new(weight: Array, rows: int, length: int) -> Array:
    """Room for the outputs of one block's QKV `weight` at `length` positions."""
    return array_module(weight).empty((rows, length, weight.shape[1]), weight.dtype)


def store(cache: Array, qkv: Array, past: int) -> Array:
    """Write the new positions after the `past` ones, and return all positions so far."""
    stop = past + qkv.shape[1]
    cache[:, past:stop] = qkv
    return cache[:, :stop]  # (B, past + T, 3C)
