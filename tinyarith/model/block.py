"""One transformer block: attention, then an MLP, each a branch that adds its result to the stream `x`.

Read `backward` beside `forward`: it makes the same calls in the opposite order.
"""

from typing import Any, NamedTuple

from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array
from tinyarith.ops.attention import alibi_slopes
from tinyarith.ops.table import OpTable

Saved = dict[str, Any]


class Span(NamedTuple):
    """Where the tokens of one call stand in their sequence."""

    first: int = 0  # outputs are wanted from this token of the call on
    past: int = 0  # tokens before the call, whose keys and values are in the cache
    shift: int = 0  # the position number of the sequence's first token

    @property
    def start(self) -> int:
        return self.shift + self.past


def forward(
    ops: OpTable, config: ModelConfig, w: Weights, x: Array, span: Span, cache: Array | None = None
) -> tuple[Array, Saved]:
    s: Saved = {}
    slopes = alibi_slopes(config.heads) if config.uses("alibi") else None

    h, s["attn_norm"] = ops["attn_norm"].layer_norm.forward(x, w["attn_norm.gain"], w["attn_norm.bias"])
    h, s["attn.qkv"] = ops["attn.qkv"].linear.forward(h, w["attn.qkv"])
    if config.uses("rope"):
        h, s["rope"] = ops["rope"].rope.forward(h, config.heads, span.start, config.rope_base)
    if cache is not None:
        h = ops.store(cache, h, span.past)
    h, s["attn"] = ops["attn"].attention.forward(h, config.heads, slopes, span.past + span.first)
    h, s["attn.out"] = ops["attn.out"].linear.forward(h, w["attn.out"])
    if span.first:
        x, s["tail"] = ops["tail"].tail.forward(x, span.first)
    x = ops["attn_sum"].add(x, h)

    h, s["mlp_norm"] = ops["mlp_norm"].layer_norm.forward(x, w["mlp_norm.gain"], w["mlp_norm.bias"])
    h, s["mlp.up"] = ops["mlp.up"].linear.forward(h, w["mlp.up"])
    h, s["gelu"] = ops["gelu"].gelu.forward(h)
    h, s["mlp.down"] = ops["mlp.down"].linear.forward(h, w["mlp.down"])
    x = ops["mlp_sum"].add(x, h)
    return x, s


def backward(ops: OpTable, dx: Array, s: Saved) -> tuple[Array, Weights]:
    g: Weights = {}

    dh, g["mlp.down"] = ops["mlp.down"].linear.backward(dx, s["mlp.down"])
    dh = ops["gelu"].gelu.backward(dh, s["gelu"])
    dh, g["mlp.up"] = ops["mlp.up"].linear.backward(dh, s["mlp.up"])
    dh, g["mlp_norm.gain"], g["mlp_norm.bias"] = ops["mlp_norm"].layer_norm.backward(dh, s["mlp_norm"])
    dx = ops["mlp_sum"].add(dx, dh)

    dh, g["attn.out"] = ops["attn.out"].linear.backward(dx, s["attn.out"])
    dh = ops["attn"].attention.backward(dh, s["attn"])
    if "rope" in s:
        dh = ops["rope"].rope.backward(dh, s["rope"])
    dh, g["attn.qkv"] = ops["attn.qkv"].linear.backward(dh, s["attn.qkv"])
    dh, g["attn_norm.gain"], g["attn_norm.bias"] = ops["attn_norm"].layer_norm.backward(dh, s["attn_norm"])
    if "tail" in s:
        dx = ops["tail"].tail.backward(dx, s["tail"])
    dx = ops["attn_sum"].add(dx, dh)
    return dx, g
