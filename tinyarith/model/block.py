"""One transformer block: attention, then an MLP, each a branch that adds its result to the residual stream `x`.

Read `backward` beside `forward`: it makes the same calls in the opposite order. calls.py explains `run` and `back`.
The shapes are those of ops/__init__.py. Q is T, except in the last block, which finishes only the positions that the
loss needs. The MLP is 4C wide with GELU, and has another width with SwiGLU.
"""

from types import ModuleType
from typing import NamedTuple

from tinyarith.model.calls import Backward, Forward, Saved
from tinyarith.model.config import ACTIVATIONS, NORMS, PROJECTIONS, ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops import attention, dropout, grid_attention, local_attention, repeat_kv, rope, tail
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable


class Span(NamedTuple):
    """Where the T tokens of one forward pass stand in their sequence."""

    first: int = 0  # the pass needs no outputs for this many of its first tokens, so Q = T - first
    past: int = 0  # how many earlier tokens have their keys and values in the cache
    shift: int = 0  # the position number of the sequence's first token
    squares: Array | None = None  # for grid and local attention: where each token so far stands on squared paper
    seeds: Array | None = None  # (B,), only in training: what is random in each row follows from its seed
    dropout: float = 0.0
    depth: int = 0  # how many blocks come before this one

    @property
    def start(self) -> int:
        return self.shift + self.past


def forward(
    ops: OpTable, config: ModelConfig, w: Weights, x: Array, span: Span, cache: Array | None = None
) -> tuple[Array, Saved]:
    run = Forward(ops, w, saved={"config": config})
    norm, linear, activation = NORMS[config.norm], PROJECTIONS[config.lora > 0], ACTIVATIONS[config.mlp]
    slopes = attention.alibi_slopes(config.heads) if "alibi" in config.schemes else None

    h = run(norm, x, *config.norm_settings, at="attn_norm")  # (B, T, C)
    h = run(linear, h, at="attn.qkv")  # (B, T, 3C), or (B, T, C + 2KD) with K shared key and value heads
    if config.is_grouped:
        h = run(repeat_kv, h, config.heads, config.kv_heads)  # (B, T, 3C)
    if "rope" in config.schemes:
        h = run(rope, h, config.heads, span.start, config.rope_base)  # (B, T, 3C)
    if cache is not None:
        h = ops.store(cache, h, span.past)  # (B, past + T, 3C)
    if config.on_paper:
        h = run(attention_op(config), h, span.squares, span.past + span.first, at="attn")  # (B, Q, C)
    else:
        h = run(attention, h, config.heads, slopes, span.past + span.first, at="attn")  # (B, Q, C)
    h = run(linear, h, at="attn.out")  # (B, Q, C)
    if span.dropout:
        h = run(dropout, h, mask(ops, h, span, 0), span.dropout, at="attn_drop")
    if span.first:
        x = run(tail, x, span.first)  # (B, Q, C)
    x = run.add(x, h, at="attn_sum")  # (B, Q, C)

    h = run(norm, x, *config.norm_settings, at="mlp_norm")  # (B, Q, C)
    h = run(linear, h, at="mlp.up")  # (B, Q, 4C)
    h = run(activation, h)  # (B, Q, 4C)
    h = run(linear, h, at="mlp.down")  # (B, Q, C)
    if span.dropout:
        h = run(dropout, h, mask(ops, h, span, 1), span.dropout, at="mlp_drop")
    x = run.add(x, h, at="mlp_sum")  # (B, Q, C)
    return x, run.saved


def backward(ops: OpTable, dx: Array, s: Saved) -> tuple[Array, Weights]:
    back, config = Backward(ops, s), s["config"]
    norm, linear, activation = NORMS[config.norm], PROJECTIONS[config.lora > 0], ACTIVATIONS[config.mlp]

    dh = back(dropout, dx, at="mlp_drop") if "mlp_drop" in s else dx
    dh = back(linear, dh, at="mlp.down")  # (B, Q, 4C)
    dh = back(activation, dh)  # (B, Q, 4C)
    dh = back(linear, dh, at="mlp.up")  # (B, Q, C)
    dh = back(norm, dh, at="mlp_norm")  # (B, Q, C)
    dx = back.add(dx, dh, at="mlp_sum")  # (B, Q, C)

    dh = back(dropout, dx, at="attn_drop") if "attn_drop" in s else dx
    dh = back(linear, dh, at="attn.out")  # (B, Q, C)
    dh = back(attention_op(config), dh, at="attn")  # (B, T, 3C)
    if "rope" in config.schemes:
        dh = back(rope, dh)  # (B, T, 3C)
    if config.is_grouped:
        dh = back(repeat_kv, dh)  # (B, T, C + 2KD)
    dh = back(linear, dh, at="attn.qkv")  # (B, T, C)
    dh = back(norm, dh, at="attn_norm")  # (B, T, C)
    if "tail" in s:
        dx = back(tail, dx)  # (B, T, C)
    dx = back.add(dx, dh, at="attn_sum")  # (B, T, C)
    return dx, back.grads


def mask(ops: OpTable, x: Array, span: Span, use: int) -> Array:
    """Each use of dropout in each block has a mask of its own."""
    return ops.draw_mask(x, span.seeds, 1000 * span.depth + use, span.first, span.dropout)


def attention_op(config: ModelConfig) -> ModuleType:
    return local_attention if config.uses("local") else grid_attention if config.uses("grid") else attention
