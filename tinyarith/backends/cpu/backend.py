"""The CPU back end."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial

from tinyarith.backends.base import Backend, Job, Result
from tinyarith.backends.cpu.ops import memory
from tinyarith.backends.cpu.table import FAST, FROZEN_HEAD, GRID_INFERENCE, INFERENCE
from tinyarith.backends.cpu.threads import Threads, one_blas_thread, usable_cores
from tinyarith.backends.cpu.workers import Workers
from tinyarith.backends.flat import FlatLayout
from tinyarith.model.weights import count_parameters
from tinyarith.ops.table import OpTable
from tinyarith.training.footprint import BYTES_IN_FLIGHT, fitting_tokens, micro_batch_bytes
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState
from tinyarith.training.step import accumulate
from tinyarith.training.trainer import Trainer

# A small model's ops are so brief that threads queue for Python's lock. A large one's are not.
WORKERS_BELOW = 2_000_000  # parameters
ALWAYS_HALVED = 128  # the width from which half of a small batch is still worth a core of its own


class CpuTrainer(Trainer):
    """Only `accumulate` is its own: it spreads the micro-batches over `cores`, in threads or in processes."""

    def __init__(self, recipe: Recipe, state: TrainState, micro_batch_tokens: int, cores: int, processes: bool) -> None:
        super().__init__(FROZEN_HEAD if recipe.lora else FAST, recipe, state, micro_batch_tokens)
        self.state = self.state.mapped(memory.copy, skip=recipe.frozen)
        self.workers = Workers(cores, FlatLayout(recipe)) if processes and cores > 1 else None
        spread = self.workers.accumulate if self.workers else partial(accumulate, map=Threads(cores).map)
        self.ops = self.ops._replace(accumulate=spread)
        self._until_close = ExitStack()
        self._until_close.enter_context(one_blas_thread())
        if self.workers:
            self._until_close.callback(self.workers.close)
            self.state = self.state._replace(weights=self.workers.share(self.state.weights))

    def close(self) -> None:
        self._until_close.close()


class CpuBackend(Backend):
    def __init__(self, threads: int | None = None, processes: bool = False) -> None:
        super().__init__(FAST)
        self.threads, self.processes = Threads(threads or usable_cores()), processes
        memory.keep_freed_memory()

    def trainer(self, recipe: Recipe, state: TrainState, loss_scale: float | None = None) -> Trainer:
        tokens = fitting_tokens(recipe, self.micro_batch_tokens)
        if recipe.width >= ALWAYS_HALVED:  # a batch of one micro-batch would keep only one core busy
            tokens = min(tokens, recipe.batch_size * recipe.data.format.longest_line // 2 + 1)
        fitting = max(2, BYTES_IN_FLIGHT // micro_batch_bytes(recipe, tokens))
        processes = self.processes and count_parameters(recipe.model_config) < WORKERS_BELOW and not recipe.lora
        return CpuTrainer(recipe, state, tokens, min(self.threads.count, fitting), processes)

    def inference_ops(self, recipe: Recipe) -> OpTable:
        if recipe.lora:  # a large model's KV cache needs the room that its training steps have left
            memory.return_freed_memory()
        if recipe.model_config.uses("local"):
            return FAST
        return GRID_INFERENCE if recipe.model_config.uses("grid") else INFERENCE

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return self.threads.map(work, jobs)

    def is_abandoned(self) -> bool:
        return self.threads.abandoned.is_set()
