"""Causal attention: each position takes a weighted mean of the values at and before it.

For each head:

    scores = q @ k.T / sqrt(D)            how well each query matches each key
    masked = scores - slope * distance    (the ALiBi penalty, if any), and -inf for keys in the future
    probs  = softmax(masked)              along each row
    y      = probs @ v

and backwards, last line first:

    dv = probs.T @ dy        dprobs = dy @ v.T
    dscores = probs * (dprobs - sum(probs * dprobs))
    dq = dscores @ k / sqrt(D)        dk = dscores.T @ q / sqrt(D)

Only positions from `first` on ask a query, though every position offers its key and value.
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array, array_module

Slopes = tuple[float, ...] | None


class Saved(NamedTuple):
    q: Array
    k: Array
    v: Array
    probs: Array


def forward(qkv: Array, heads: int, slopes: Slopes, first: int) -> tuple[Array, Saved]:
    q, k, v = split_heads(qkv, heads)  # (B, H, T, D) each
    q = q[:, :, first:]  # (B, H, Q, D)
    B, H, Q, D = q.shape
    scores = q @ k.swapaxes(2, 3) * D**-0.5  # (B, H, Q, T)
    probs = softmax(mask(scores, slopes))  # (B, H, Q, T)
    mixed = probs @ v  # (B, H, Q, D)
    return mixed.swapaxes(1, 2).reshape(B, Q, H * D), Saved(q, k, v, probs)


def backward(dy: Array, saved: Saved) -> Array:
    q, k, v, probs = saved
    (B, H, Q, D), T = q.shape, k.shape[2]
    dqkv = array_module(dy).zeros((B, T, 3 * H * D), dy.dtype)  # (B, T, 3C)
    dq, dk, dv = split_heads(dqkv, H)  # views that fill dqkv
    dmixed = dy.reshape(B, Q, H, D).swapaxes(1, 2)  # (B, H, Q, D)
    dv[...] = probs.swapaxes(2, 3) @ dmixed  # (B, H, T, D)
    dprobs = dmixed @ v.swapaxes(2, 3)  # (B, H, Q, T)
    # A row of probs sums to 1, so raising one score lowers all the others. Masked entries stay 0.
    dscores = probs * (dprobs - (probs * dprobs).sum(-1, keepdims=True))  # (B, H, Q, T)
    dq[:, :, T - Q :] = dscores @ k * D**-0.5  # (B, H, Q, D)
    dk[...] = dscores.swapaxes(2, 3) @ q * D**-0.5  # (B, H, T, D)
    return dqkv


def split_heads(qkv: Array, heads: int) -> tuple[Array, Array, Array]:
    """The columns of `qkv` are all of Q, then K, then V, each head by head."""
    B, T, _ = qkv.shape
    parts = qkv.reshape(B, T, 3, heads, -1).transpose(2, 0, 3, 1, 4)  # (3, B, H, T, D)
    return parts[0], parts[1], parts[2]


def mask(scores: Array, slopes: Slopes) -> Array:
    xp = array_module(scores)
    Q, T = scores.shape[2:]
    distance = xp.arange(T - Q, T)[:, None] - xp.arange(T)  # (Q, T), negative in the future
    if slopes is not None:
        penalty = xp.asarray(slopes)[:, None, None] * distance  # (H, Q, T)
        scores = scores - penalty.astype(scores.dtype)
    # Only -inf is sure to lose: a large negative number could be outbid by a larger score.
    return xp.where(distance >= 0, scores, xp.full((), -xp.inf, scores.dtype))


def softmax(scores: Array) -> Array:
    # Taking away the row's maximum changes nothing, and keeps exp from overflowing.
    raised = array_module(scores).exp(scores - scores.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def alibi_slopes(heads: int) -> tuple[float, ...]:
    """From short-sighted to far-sighted: 1/4, 1/16, 1/64 and 1/256 for four heads."""
    return tuple(2 ** (-8 * (head + 1) / heads) for head in range(heads))
