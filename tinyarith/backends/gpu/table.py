"""The two tables of ops on a GPU. The model's forward and backward run on either as they are."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tinyarith.backends.gpu.context import Gpu
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.ops import (
    activations,
    attention,
    dropout,
    embedding,
    linear,
    logits,
    norms,
    positions,
    residual,
)
from tinyarith.backends.gpu.ops.base import Cursor, FusedOp
from tinyarith.backends.gpu.ops.grid_attention import GridAttention
from tinyarith.backends.gpu.ops.tail import Tail
from tinyarith.backends.gpu.tensor import Tensor
from tinyarith.introspection.traced import entries
from tinyarith.model.weights import is_matrix
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OPS, OpTable

# A model that uses any other op runs on the plain tier.
FUSED: dict[str, type[FusedOp]] = {
    "embedding": embedding.Embedding,
    "learned_positions": positions.LearnedPositions,
    "sinusoidal_positions": positions.SinusoidalPositions,
    "rope": positions.Rope,
    "layer_norm": norms.LayerNorm,
    "rms_norm": norms.RmsNorm,
    "linear": linear.Linear,
    "tied_head": linear.TiedHead,
    "attention": attention.Attention,
    "repeat_kv": attention.RepeatKv,
    "grid_attention": GridAttention,
    "gelu": activations.Gelu,
    "swiglu": activations.Swiglu,
    "dropout": dropout.Dropout,
    "tail": Tail,
    "cross_entropy": logits.CrossEntropy,
}


def plain_table(gpu: Gpu) -> OpTable:
    """The readable ops themselves, on CuPy arrays, in float32. Each runs on our stream, whoever calls it."""

    def on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
        return gpu.active()(function)

    table = OpTable("plain", to_device=gpu.cupy.asarray, to_host=gpu.cupy.asnumpy)
    wrapped: dict[str, Any] = {name: on_gpu(entry) for name, entry in entries(table).items() if callable(entry)}
    for name, op in OPS.items():
        wrapped[name] = SimpleNamespace(forward=on_gpu(op.forward), backward=on_gpu(op.backward))
    return replace(table, **wrapped)


@dataclass(frozen=True)
class FusedTable(OpTable):
    device: Device = field(kw_only=True)
    own_entries: dict[str, Any] = field(kw_only=True)

    @property
    def is_all_kernels(self) -> bool:
        """False once an entry has been replaced, as sampling replaces `pick`. Then no graph may capture it."""
        return all(getattr(self, name) is entry for name, entry in self.own_entries.items())

    def load(self, weights: dict[str, Array]) -> dict[str, Any]:
        """Matrices go to cuBLAS in the working precision. The rest stay in float32."""
        device = self.device
        return {
            name: device.upload(weight, device.real, pad=True) if is_matrix(name) else device.upload(weight)
            for name, weight in weights.items()
        }


def fused_table(device: Device, loss_scale: Tensor | None = None, cursor: Cursor | None = None) -> FusedTable:
    def to_device(x: Array) -> Tensor:
        if np.issubdtype(x.dtype, np.integer):
            return device.upload(x, "int32")
        return device.upload(x, device.real, pad=True) if x.ndim == 3 else device.upload(x)

    cursor = cursor or Cursor()
    ops: dict[str, Any] = {name: op(device, cursor, loss_scale) for name, op in FUSED.items()}
    ops |= dict(
        add=partial(residual.add, device),
        draw_mask=partial(dropout.draw_mask, device),
        new_cache=partial(attention.new_cache, device),
        store=partial(attention.store, device, cursor),
        pick=partial(logits.pick, device),
    )
    return FusedTable("fused", **ops, to_device=to_device, to_host=device.download, device=device, own_entries=ops)
