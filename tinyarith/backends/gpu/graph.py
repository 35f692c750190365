"""A CUDA graph: the launches of one step, recorded once and then replayed with a single call."""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tinyarith.backends.gpu.probe import Gpu


class Replayed:
    """`work` must make the same launches on the same arrays every time, and never touch the host."""

    def __init__(self, gpu: Gpu, work: Callable[[], Any], capture: bool = True) -> None:
        self.gpu, self.work, self.capture, self.warm = gpu, work, capture, False
        self.graph: Any = None
        self.result: Any = None
        # A graph holds addresses, not arrays. So nothing else may be given the memory that `work` has freed,
        # and it must not go back to the driver either, which is what a pool does with it when memory runs short.
        self.blocks: list[Any] = []
        self.pool = gpu.cupy.cuda.MemoryPool(self._new_block)
        gpu.cupy.get_default_memory_pool().free_all_blocks()  # one pool cannot draw on what another has spare

    def __call__(self) -> Any:
        if self.graph is None:
            with self.gpu.cupy.cuda.using_allocator(self.pool.malloc):
                if not (self.warm and self.capture):
                    self.warm = True  # the first call runs as it is, which compiles and loads every kernel
                    return self.work()
                self._record()
        self.graph.launch(self.gpu.stream)
        return self.result

    def close(self) -> None:
        self.gpu.stream.synchronize()
        self.graph = self.result = None
        self.pool.free_all_blocks()  # CuPy does not do this when a pool is dropped
        self.blocks.clear()

    def _new_block(self, size: int) -> Any:
        cuda = self.gpu.cupy.cuda
        self.blocks.append(cuda.MemoryPointer(cuda.Memory(size), 0))
        return self.blocks[-1]

    def _record(self) -> None:
        stream, collecting = self.gpu.stream, gc.isenabled()
        stream.begin_capture()
        gc.disable()  # freeing an earlier run's memory or cuBLAS handle waits for the GPU, which ruins a capture
        try:
            self.result = self.work()  # which, while capturing, computes nothing
        except BaseException:
            with suppress(Exception):  # the stream must leave its capture, and the first error is the telling one
                stream.end_capture()
            raise
        else:
            self.graph = stream.end_capture()
        finally:
            if collecting:
                gc.enable()
