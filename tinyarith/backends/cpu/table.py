"""The `fast` table: the readable ops, with a fast version wherever one is measurably quicker."""

from dataclasses import replace
from types import SimpleNamespace

from tinyarith.backends.cpu.ops import (
    attention,
    cached_attention,
    cached_grid_attention,
    frozen_head,
    gelu,
    grid_attention,
    layer_norm,
    linear,
    rope,
    wide_cross_entropy,
)
from tinyarith.ops import tied_head
from tinyarith.ops.table import OpTable


class _Fast(OpTable):
    def __reduce__(self) -> str:
        return "FAST"  # a worker process is sent the name, since modules cannot be pickled


FAST = _Fast(
    "fast",
    layer_norm=layer_norm,
    linear=linear,
    rope=rope,
    attention=attention,
    grid_attention=grid_attention,
    gelu=gelu,
)
# For LoRA, where the two products serve only the head. That is frozen, and may have a very large vocabulary.
FROZEN_HEAD = replace(
    OpTable(**vars(FAST)),  # which cannot be pickled as FAST
    linear=SimpleNamespace(forward=linear.forward, backward=frozen_head.backward),
    tied_head=SimpleNamespace(forward=tied_head.forward, backward=frozen_head.tied_backward),
    cross_entropy=wide_cross_entropy,
)
# For decoding, which has no backward pass to prepare for.
INFERENCE = replace(
    FAST,
    gelu=SimpleNamespace(forward=gelu.forward_only),
    attention=SimpleNamespace(forward=cached_attention.forward),
    new_cache=cached_attention.new_cache,
)
GRID_INFERENCE = replace(
    INFERENCE,
    grid_attention=SimpleNamespace(forward=cached_grid_attention.forward),
    new_cache=cached_grid_attention.new_cache,
)
