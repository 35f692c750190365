"""The CPU back end."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tinyarith.backends.cpu import attention, gelu, layer_norm, linear, rope
from tinyarith.backends.cpu.memory import keep_freed_memory
from tinyarith.backends.cpu.threads import Threads, usable_cores
from tinyarith.backends.cpu.trainer import ThreadedTrainer
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.training.backend import Backend, Job, Result
from tinyarith.training.recipe import Recipe
from tinyarith.training.trainer import Tensors, Trainer

FAST = replace(REFERENCE, name="fast", layer_norm=layer_norm, rope=rope, attention=attention, gelu=gelu, linear=linear)


class CpuBackend(Backend):
    def __init__(self, ops: OpTable = FAST, threads: int | None = None) -> None:
        super().__init__(ops)
        self.threads = Threads(threads or usable_cores())
        keep_freed_memory()

    def trainer(self, recipe: Recipe, tensors: Tensors) -> Trainer:
        return ThreadedTrainer(self.ops, recipe, tensors, self.piece_tokens, self.threads)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return self.threads.map(work, jobs)
