"""Arrays of the fused tier. They have no operators, since `+` on the raw bits of bf16 is silently wrong."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyarith.ops.arrays import Array

PAD = 8  # kernels move eight numbers at a time, and cuBLAS is quickest on rows of such lengths
STORED_AS = {"bf16": np.uint16, "fp16": np.float16, "float32": np.float32, "int32": np.int32}


@dataclass(frozen=True)
class Tensor:
    """`memory` is a contiguous CuPy array. It may be larger than `shape`: by padding, or by room in a cache."""

    memory: Any
    shape: tuple[int, ...]
    kind: str

    @property
    def count(self) -> int:
        return math.prod(self.memory.shape)

    @property
    def stride(self) -> int:
        return self.memory.shape[-1]

    def part(self, start: int, shape: tuple[int, ...]) -> "Tensor":
        """A view of the numbers from `start` on."""
        memory = self.memory.reshape(-1)[start : start + math.prod(shape)].reshape(shape)
        return Tensor(memory, shape, self.kind)


def padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-1], math.ceil(shape[-1] / PAD) * PAD)


def to_bits(x: Array, kind: str) -> Array:
    if kind != "bf16":
        return np.asarray(x, STORED_AS[kind], order="C")
    # bf16 is the upper half of a float32. Round to the nearest, and a tie to the even one.
    bits = np.asarray(x, np.float32, order="C").view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bits(x: Array, kind: str) -> Array:
    if kind == "bf16":
        return (x.astype(np.uint32) << 16).view(np.float32)
    return x.astype(np.float32) if kind == "fp16" else x
