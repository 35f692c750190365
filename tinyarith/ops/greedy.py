"""The greedy choice: the token with the highest logit, and its lead over the runner-up."""

from tinyarith.ops.arrays import Array, array_module


def pick(logits: Array) -> tuple[Array, Array]:
    tokens = logits.argmax(-1)  # (B, T)
    ranked = array_module(logits).sort(logits, -1)  # (B, T, V)
    return tokens, ranked[:, :, -1] - ranked[:, :, -2]
