"""Cross-entropy over a large vocabulary. It makes no one-hot array, and only one of that size in each direction."""

import numpy as np

from tinyarith.ops.arrays import Array
from tinyarith.ops.cross_entropy import Losses

Saved = tuple[Array, Array, tuple[Array, ...], Array]
LOWEST = -50.0  # a lower logit would give a denormal gradient, and those are slow


def forward(logits: Array, targets: Array, weights: Array) -> tuple[Losses, Saved]:
    shifted, at_target = logits - logits.max(-1, keepdims=True), (*np.indices(targets.shape), targets)
    of_target = shifted[at_target]
    raised = np.exp(np.maximum(shifted, LOWEST, out=shifted), out=shifted)
    total = raised.sum(-1)
    by_token = np.log(total) - of_target
    return Losses((weights * by_token).sum(), by_token), (raised, total, at_target, weights)


def backward(dloss: float, saved: Saved) -> Array:
    raised, total, at_target, weights = saved
    dlogits = raised * (dloss * weights / total)[:, :, None]
    dlogits[at_target] -= dloss * weights
    return dlogits
