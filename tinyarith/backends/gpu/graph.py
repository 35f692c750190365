"""A CUDA graph: the launches of one step, recorded once and then replayed with a single call."""

from collections.abc import Callable
from typing import Generic, TypeVar

from tinyarith.backends.gpu.probe import Gpu

Result = TypeVar("Result")


class Replayed(Generic[Result]):
    """`work` must make the same launches on the same arrays every time, and never touch the host."""

    def __init__(self, gpu: Gpu, work: Callable[[], Result], capture: bool = True) -> None:
        self.gpu, self.work, self.capture = gpu, work, capture
        # A graph holds addresses, not arrays. Nothing else may be given the memory that `work` has freed.
        self.pool = gpu.cupy.cuda.MemoryPool()
        self.graph = None
        self.warm = False

    def __call__(self) -> Result:
        stream = self.gpu.stream
        if self.graph is None:
            with self.gpu.cupy.cuda.using_allocator(self.pool.malloc):
                if not (self.warm and self.capture):
                    self.warm = True  # the first call runs as it is, which compiles and loads every kernel
                    return self.work()
                stream.begin_capture()
                try:
                    self.result = self.work()  # which, while capturing, computes nothing
                finally:
                    self.graph = stream.end_capture()
        assert self.graph
        self.graph.launch(stream)
        return self.result
