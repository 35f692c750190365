"""What a fused op needs of the GPU: memory, kernels and matrix products, in one precision."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tinyarith.backends.gpu.cublas import Cublas
from tinyarith.backends.gpu.launcher import Launcher
from tinyarith.backends.gpu.probe import Gpu
from tinyarith.backends.gpu.tensor import STORED_AS, Tensor, from_bits, padded, to_bits
from tinyarith.ops.arrays import Array

THREADS = 256
MOST_BLOCKS = 528  # for a long sum: four for each of an H100's processors. Fixed, so that the order is too.


class Device:
    def __init__(self, gpu: Gpu, real: str) -> None:
        self.gpu, self.real = gpu, real
        self.launcher, self.multiply = Launcher(gpu), Cublas(gpu).multiply
        self._constants: dict[Hashable, Tensor] = {}

    def empty(self, shape: tuple[int, ...], kind: str = "float32", zeroed: bool = False) -> Tensor:
        allocate = self.gpu.cupy.zeros if zeroed else self.gpu.cupy.empty
        return Tensor(allocate(shape, STORED_AS[kind]), shape, kind)

    def activation(self, shape: tuple[int, ...]) -> Tensor:
        return Tensor(self.gpu.cupy.empty(padded(shape), STORED_AS[self.real]), shape, self.real)

    def upload(self, x: Array, kind: str = "float32", pad: bool = False) -> Tensor:
        stored = np.zeros(padded(x.shape) if pad else x.shape, x.dtype)
        stored[tuple(map(slice, x.shape))] = x
        return Tensor(self.gpu.cupy.asarray(to_bits(stored, kind)), x.shape, kind)

    def download(self, x: Tensor) -> Array:
        return from_bits(x.memory.get(), x.kind)[tuple(map(slice, x.shape))]

    def constant(self, key: Hashable, make: Callable[[], Array]) -> Tensor:
        """Uploaded once and never freed: nothing can be uploaded during a capture, and a graph keeps its address."""
        if key not in self._constants:
            cupy = self.gpu.cupy
            with cupy.cuda.using_allocator(cupy.get_default_memory_pool().malloc):  # it outlives a graph's pool
                self._constants[key] = self.upload(make())
        return self._constants[key]

    def run(
        self,
        name: str,
        blocks: int,
        *arguments: Any,
        threads: int = THREADS,
        shared: int = 0,
        real: str = "",
        **constants: int,
    ) -> None:
        self.launcher.launch(name, real or self.real, constants, (blocks, threads, shared), arguments)

    def each(self, name: str, count: int, *arguments: Any, **constants: Any) -> None:
        """A thread for each of `count` things. The count is the kernel's last argument."""
        self.run(name, math.ceil(count / THREADS), *arguments, count, **constants)

    def each_eight(self, name: str, count: int, *arguments: Any) -> None:
        self.run(name, math.ceil(count / 8 / THREADS), *arguments, count)

    def column_sums(self, sums: Tensor, x: Tensor) -> Tensor:
        rows, columns = x.count // sums.count, sums.count
        self.run("sums:column_sums", math.ceil(columns / 32), sums, x, rows, columns, shared=4 * THREADS, real=x.kind)
        return sums

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        by_block = self.empty((min(MOST_BLOCKS, math.ceil(a.count / THREADS / 8)),))
        self.run("sums:dot_by_block", by_block.count, by_block, a, b, a.count, shared=THREADS // 8, real="float32")
        return self.column_sums(self.empty(()), by_block)
