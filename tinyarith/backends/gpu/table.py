"""The two tables of ops on a GPU. The model's forward and backward run on either as they are."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tinyarith.backends.gpu import twins
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.probe import Gpu
from tinyarith.backends.gpu.tensor import PAD, Tensor
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import is_matrix
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable

WIDEST_MODEL, WIDEST_HEAD = 1024, 128  # beyond these, a row no longer fits in registers


def plain_table(gpu: Gpu) -> OpTable:
    """The readable ops themselves, on CuPy arrays, in float32."""
    return OpTable("plain", to_device=gpu.cupy.asarray, to_host=gpu.cupy.asnumpy)


@dataclass(frozen=True)
class FusedTable(OpTable):
    device: Device = field(kw_only=True)

    def load(self, weights: dict[str, Array]) -> dict[str, Any]:
        """Matrices go to cuBLAS in the working precision. The rest stay in float32."""
        device = self.device
        return {
            name: device.upload(weight, device.real, pad=True) if is_matrix(name) else device.upload(weight)
            for name, weight in weights.items()
        }


def fused_table(device: Device, loss_scale: Tensor | None = None) -> FusedTable:
    def to_device(x: Array) -> Tensor:
        if x.ndim == 3:
            return device.upload(x, device.real, pad=True)
        return device.upload(x, "int32" if np.issubdtype(x.dtype, np.integer) else "float32")

    return FusedTable(
        "fused",
        embedding=twins.Embedding(device),
        learned_positions=twins.LearnedPositions(device),
        sinusoidal_positions=twins.SinusoidalPositions(device),
        layer_norm=twins.LayerNorm(device),
        linear=twins.Linear(device),
        rope=twins.Rope(device),
        attention=twins.Attention(device),
        gelu=twins.Gelu(device),
        tail=twins.Tail(device),
        cross_entropy=twins.CrossEntropy(device, loss_scale or device.upload(np.ones(1))),
        add=partial(twins.add, device),
        new_cache=partial(twins.new_cache, device),
        store=partial(twins.store, device),
        pick=partial(twins.pick, device),
        to_device=to_device,
        to_host=device.download,
        device=device,
    )


def unsupported(config: ModelConfig) -> str:
    """The op that has no kernel for this shape, or nothing."""
    if config.width % PAD or config.width > WIDEST_MODEL:
        return f"layer_norm takes widths that are multiples of {PAD} up to {WIDEST_MODEL}, not {config.width}"
    if config.head_width > WIDEST_HEAD:
        return f"attention takes heads up to {WIDEST_HEAD} wide, not {config.head_width}"
    return ""
