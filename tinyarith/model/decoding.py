"""Greedy decoding: write the likeliest token, feed it back, and go on. Nothing here knows any arithmetic."""

from typing import NamedTuple

import numpy as np

from tinyarith.model import transformer
from tinyarith.model.block import Span
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable


class Decoded(NamedTuple):
    tokens: Array  # (B, steps)
    margins: Array  # (B, steps): how far each token's logit led the runner-up's


def new_caches(ops: OpTable, config: ModelConfig, w: Weights, rows: int, length: int) -> list[Array]:
    """An empty KV cache for each run of a block, with room for `rows` sequences of `length` tokens."""
    return [ops.new_cache(w.get("blocks.0.attn.qkv"), rows, length) for _ in range(config.depth)]


def decode(
    ops: OpTable,
    config: ModelConfig,
    w: Weights,
    prompts: Array,
    steps: int,
    places: Array | None = None,
    shift: int = 0,
) -> Decoded:
    """Continue prompts of one length by `steps` tokens. `places` has an entry for every token, written or not."""
    rows, prompt_length = prompts.shape
    caches = new_caches(ops, config, w, rows, prompt_length + steps - 1)
    tokens, past = ops.to_device(prompts), 0
    written, margins = [], []
    for _ in range(steps):
        # The first call reads the whole prompt. Each later one reads only the token just written.
        count = tokens.shape[1]
        here = None if places is None else ops.to_device(places[:, past : past + count])
        logits, _ = transformer.forward(ops, config, w, tokens, Span(count - 1, past, shift), here, caches)
        tokens, margin = ops.pick(logits)
        past += count
        written.append(tokens)
        margins.append(margin)
    return Decoded(np.hstack([ops.to_host(t) for t in written]), np.hstack([ops.to_host(m) for m in margins]))
