"""Masked cross-entropy: how surprised the model is by the right next token.

    probs    = softmax(logits)
    by_token = -log(probs[target])
    loss     = sum(weights * by_token)

A weight is 0 on prompt and padding, and 1 / (answer tokens in the whole batch) on an answer token.
So the loss is a mean over answer tokens, and the losses of a batch's pieces simply add up.

    dlogits = dloss * weights * (probs - one_hot(target))
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array, array_module


class Losses(NamedTuple):
    loss: Array
    by_token: Array


class Saved(NamedTuple):
    probs: Array
    one_hot: Array
    weights: Array


def forward(logits: Array, targets: Array, weights: Array) -> tuple[Losses, Saved]:
    xp = array_module(logits)
    one_hot = targets[:, :, None] == xp.arange(logits.shape[-1])  # (B, T, V)
    one_hot = one_hot.astype(logits.dtype)
    shifted = logits - logits.max(-1, keepdims=True)  # (B, T, V)
    raised = xp.exp(shifted)  # (B, T, V)
    total = raised.sum(-1)  # (B, T)
    # -log(raised / total), without the log of a probability that may have rounded to 0.
    by_token = xp.log(total) - (shifted * one_hot).sum(-1)  # (B, T)
    loss = (weights * by_token).sum()  # ()
    return Losses(loss, by_token), Saved(raised / total[:, :, None], one_hot, weights)


def backward(dloss: float, saved: Saved) -> Array:
    probs, one_hot, weights = saved
    return dloss * weights[:, :, None] * (probs - one_hot)  # (B, T, V)
