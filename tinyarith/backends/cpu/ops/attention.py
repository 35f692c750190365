"""Attention with the scores stored key first, as (T, B, H, Q).

Softmax then works down long columns, which NumPy does many times faster than along short rows.
Products write straight into strided views, so no result is copied to rearrange it.
"""

from functools import lru_cache

import numpy as np

from tinyarith.backends.cpu.ops import long_attention
from tinyarith.ops.arrays import Array
from tinyarith.ops.attention import Saved, Slopes, mask, split_heads

# Denormal numbers are slow. Scores are held above LOWEST, and adding and removing FLUSH then rounds
# what is left of them to exactly 0, so that the future still has no effect at all.
LOWEST, FLUSH = -80.0, 2.0**-40
MOST_QUERIES = 192  # with more, long_attention.py is quicker


def forward(qkv: Array, heads: int, slopes: Slopes, first: int) -> tuple[Array, Saved | long_attention.Saved]:
    if qkv.shape[1] - first > MOST_QUERIES:
        return long_attention.forward(qkv, heads, slopes, first)
    q, k, v = split_heads(qkv, heads)
    q = q[:, :, first:]
    (B, H, Q, D), T = q.shape, k.shape[2]
    probs = key_first_product(k, q, D**-0.5)
    if Q > 1 or slopes:
        by_sequence = probs.reshape(T, B, H * Q)
        by_sequence += bias(T, H, Q, slopes, qkv.dtype)
    softmax_down(probs.reshape(T, -1))
    y = np.empty((B, Q, H, D), qkv.dtype)
    np.matmul(probs.transpose(1, 2, 3, 0), v, out=y.swapaxes(1, 2))
    return y.reshape(B, Q, H * D), Saved(q, k, v, probs)


def backward(dy: Array, saved: Saved | long_attention.Saved) -> Array:
    if isinstance(saved, long_attention.Saved):
        return long_attention.backward(dy, saved)
    q, k, v, probs = saved
    (B, H, Q, D), T = q.shape, k.shape[2]
    dqkv = np.empty((B, T, 3 * H * D), dy.dtype)
    dq, dk, dv = split_heads(dqkv, H)
    dmixed = dy.reshape(B, Q, H, D).swapaxes(1, 2)
    np.matmul(probs.transpose(1, 2, 0, 3), dmixed, out=dv)
    dscores = key_first_product(v, dmixed, D**-0.5)
    dcolumns, columns = dscores.reshape(T, -1), probs.reshape(T, -1)
    dcolumns -= np.einsum("tn,tn->n", dcolumns, columns)
    dcolumns *= columns
    dqkv[:, : T - Q, : H * D] = 0
    np.matmul(dscores.transpose(1, 2, 3, 0), k, out=dq[:, :, T - Q :])
    np.matmul(dscores.transpose(1, 2, 0, 3), q, out=dk)
    return dqkv


def softmax_down(columns: Array) -> None:
    columns -= columns.max(0)
    columns.clip(LOWEST, 0.0, out=columns)
    np.exp(columns, out=columns)
    columns += FLUSH
    columns -= FLUSH
    columns *= 1 / columns.sum(0)


def key_first_product(keys: Array, queries: Array, scale: float) -> Array:
    (B, H, Q, _), T = queries.shape, keys.shape[2]
    # BLAS is far quicker on small matrices when neither is transposed, which repays this copy.
    transposed = np.multiply(queries.swapaxes(2, 3), scale, order="C")
    product = np.empty((T, B, H, Q), keys.dtype)
    np.matmul(keys, transposed, out=product.transpose(1, 2, 0, 3))
    return product


@lru_cache(maxsize=64)
def bias(T: int, H: int, Q: int, slopes: Slopes, dtype: np.dtype) -> Array:
    """What the readable mask adds to scores of zero, as (T, 1, H * Q)."""
    return mask(np.zeros((1, H, Q, T), dtype), slopes).transpose(3, 0, 1, 2).reshape(T, 1, H * Q).copy()
