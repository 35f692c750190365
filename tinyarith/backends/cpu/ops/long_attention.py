"""Attention over a long text, for a tile of queries at a time, as in FlashAttention.

A tile meets only the keys up to its last query, which halves the work. Its weights are not kept: the backward pass
works them out again from each query's log-sum-exp. So memory grows with T, and not with T x T.

Sums and differences ride along in the products, as one more column: [k, 1] @ [q, -lse] is k @ q - lse.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tinyarith.ops.arrays import Array
from tinyarith.ops.attention import Slopes, split_heads

TILE = 64  # queries
LOWEST = -40.0  # a weight below e^-40 counts for nothing, and products of far smaller numbers are slow


class Saved(NamedTuple):
    queries: Array  # (B, H, Q, D + 1): scaled, and then minus the log-sum-exp
    keys: Array  # (B, H, T, D + 1), and then 1
    values: Array  # (B, H, T, D + 1), and then 1
    y: Array  # (B, H, Q, D)
    slopes: Slopes


def forward(qkv: Array, heads: int, slopes: Slopes, first: int) -> tuple[Array, Saved]:
    q, k, v = split_heads(qkv, heads)
    B, H, T, D = q.shape
    queries, keys, values = _beside(q[:, :, first:] * D**-0.5, 0), _beside(k, 1), _beside(v, 1)
    y = np.empty((B, T - first, H, D), qkv.dtype).swapaxes(1, 2)
    for tile, end in _tiles(T - first, T):
        scores = _scores(keys[:, :, :end], queries[:, :, tile], slopes)  # (end, B, H, tile)
        highest = scores.max(0)
        scores -= highest
        mixed = _raised(scores).transpose(1, 2, 3, 0) @ values[:, :, :end]  # its last column sums the weights
        np.divide(mixed[..., :D], mixed[..., D:], out=y[:, :, tile])
        queries[:, :, tile, D] = -highest - np.log(mixed[..., D])
    return y.swapaxes(1, 2).reshape(B, -1, H * D), Saved(queries, keys, values, y, slopes)


def backward(dy: Array, saved: Saved) -> Array:
    queries, keys, values, y, slopes = saved
    (B, H, Q, D), T = y.shape, keys.shape[2]
    dmixed = dy.reshape(B, Q, H, D).swapaxes(1, 2)
    dmixed = _beside(dmixed, -np.einsum("bhqd,bhqd->bhq", dmixed, y))  # which is sum(probs * dprobs)
    dq, dk, dv = grads = np.zeros((3, B, H, T, D), dy.dtype)
    for tile, end in _tiles(Q, T):
        probs = _raised(_scores(keys[:, :, :end], queries[:, :, tile], slopes))
        dscores = _key_first(values[:, :, :end], dmixed[:, :, tile])
        dscores *= probs
        dv[:, :, :end] += probs.transpose(1, 2, 0, 3) @ dmixed[:, :, tile, :D]
        dk[:, :, :end] += dscores.transpose(1, 2, 0, 3) @ queries[:, :, tile, :D]
        np.matmul(dscores.transpose(1, 2, 3, 0), keys[:, :, :end, :D], out=dq[:, :, T - Q + tile.start : end])
    dq *= D**-0.5
    return grads.transpose(1, 3, 0, 2, 4).reshape(B, T, -1)


def _tiles(Q: int, T: int) -> Iterator[tuple[slice, int]]:
    """Each tile's queries, and how many keys they can see."""
    return ((slice(start, start + TILE), min(T, T - Q + start + TILE)) for start in range(0, Q, TILE))


def _beside(x: Array, column: Array | int) -> Array:
    wider = np.empty((*x.shape[:3], x.shape[3] + 1), x.dtype)
    wider[..., :-1], wider[..., -1] = x, column
    return wider


def _key_first(keys: Array, queries: Array) -> Array:
    product = np.empty((keys.shape[2], *queries.shape[:3]), keys.dtype)
    np.matmul(keys, queries.swapaxes(2, 3).copy(), out=product.transpose(1, 2, 0, 3))
    return product


def _scores(keys: Array, queries: Array, slopes: Slopes) -> Array:
    scores, count = _key_first(keys, queries), queries.shape[2]
    if slopes:  # the distance to the tile's end will do, since the softmax ignores what all of a query's scores share
        scores -= (np.arange(len(scores))[::-1, None] * slopes).astype(scores.dtype)[:, None, :, None]
    scores[-count:] += _future(count, -np.inf, 0.0)
    return scores


def _raised(scores: Array) -> Array:
    np.exp(np.maximum(scores, LOWEST, out=scores), out=scores)
    scores[-scores.shape[3] :] *= _future(scores.shape[3], 0.0, 1.0)
    return scores


@cache
def _future(count: int, if_future: float, otherwise: float) -> Array:
    """For a tile's own keys and queries, as (count, 1, 1, count)."""
    return np.where(np.tri(count, k=-1), if_future, otherwise).astype(np.float32)[:, None, None]
