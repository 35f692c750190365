"""Greedy decoding: write the likeliest token, feed it back, and go on.

    next token = the id with the highest logit, at the last position so far

`model(tokens, past)` reads token ids (B, T) and returns their logits (B, T, V). `past` is the number of
tokens that come before these in the sequence. The model keeps the keys and values of all that it has
read, in its KV cache, so no token needs to be read twice.
"""

from collections.abc import Callable

import numpy as np

from tinyarith.ops.arrays import Array


def decode(model: Callable[[Array, int], Array], prompts: Array, steps: int) -> Array:
    tokens, past, written = prompts, 0, []
    for _ in range(steps):
        logits = model(tokens, past)  # (B, T, V)
        past += tokens.shape[1]
        tokens = logits[:, -1].argmax(-1)[:, None]  # (B, 1)
        written.append(tokens)
    return np.hstack(written)  # (B, steps)
