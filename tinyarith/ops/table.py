"""The table of ops: which version of each op the model runs.

The model calls only what is in the table that it is handed. The default table holds the readable ops. Another table
holds faster versions or GPU kernels, and the model's code stays the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from tinyarith.ops import (
    attention,
    cross_entropy,
    dropout,
    embedding,
    gelu,
    greedy,
    grid_attention,
    kv_cache,
    layer_norm,
    learned_positions,
    linear,
    local_attention,
    lora,
    repeat_kv,
    residual,
    rms_norm,
    rope,
    sinusoidal_positions,
    swiglu,
    tail,
    tied_head,
)
from tinyarith.ops.arrays import Array
from tinyarith.ops.dropout import draw_mask as _draw_mask


class Op(Protocol):
    """Anything with these two functions, usually a module."""

    @property
    def forward(self) -> Callable[..., tuple[Any, Any]]: ...

    @property
    def backward(self) -> Callable[..., Any]: ...


@dataclass(frozen=True)
class OpTable:
    name: str = "readable"

    embedding: Op = embedding
    learned_positions: Op = learned_positions
    sinusoidal_positions: Op = sinusoidal_positions
    layer_norm: Op = layer_norm
    rms_norm: Op = rms_norm
    linear: Op = linear
    lora: Op = lora
    repeat_kv: Op = repeat_kv
    rope: Op = rope
    attention: Op = attention
    grid_attention: Op = grid_attention
    local_attention: Op = local_attention
    gelu: Op = gelu
    swiglu: Op = swiglu
    dropout: Op = dropout
    tail: Op = tail
    tied_head: Op = tied_head
    cross_entropy: Op = cross_entropy
    add: Callable[[Any, Any], Any] = residual.add
    draw_mask: Callable[..., Any] = _draw_mask
    block: Op | None = None  # a user's, in place of model/block.py
    own: Callable[[Op], Op] = lambda op: op  # how to run an op that a user's block brings with it

    new_cache: Callable[[Any, int, int], Any] = kv_cache.new
    store: Callable[[Any, Any, int], Any] = kv_cache.store
    pick: Callable[[Any], tuple[Any, Any]] = greedy.pick

    to_device: Callable[[Array], Any] = np.asarray
    to_host: Callable[[Any], Array] = np.asarray

    def __getitem__(self, label: str) -> "OpTable":
        """`ops["attn"]` tells the table the next call's name. Only tables that trace calls or run hooks use it."""
        return self

    def up_to(self, length: int) -> "OpTable":
        """Tells the table how long the sequence is so far, so that hooks can be given the tokens' positions."""
        return self

    def load(self, weights: dict[str, Array]) -> dict[str, Any]:
        """Weights from the host, in the form that this table's ops take."""
        return {name: self.to_device(weight) for name, weight in weights.items()}


REFERENCE = OpTable()  # the readable ops, which `--table reference` selects
# The readable module of each op that has a forward and a backward, by name.
OPS: dict[str, ModuleType] = {
    entry.name: entry.default for entry in fields(OpTable) if isinstance(entry.default, ModuleType)
}
