"""The GPU back end: the fused tier where its self-test passes, and otherwise the plain tier."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tinyarith.backends.base import Backend, Job, Result
from tinyarith.backends.gpu import probe, self_test
from tinyarith.backends.gpu.context import Gpu
from tinyarith.backends.gpu.decoding import decode, open_decode
from tinyarith.backends.gpu.device import FIRST_WITH_BF16, Device
from tinyarith.backends.gpu.prefetch import PrefetchingSampler
from tinyarith.backends.gpu.table import fused_table, plain_table
from tinyarith.backends.gpu.tensor import STORED_AS
from tinyarith.backends.gpu.trainer import FusedTrainer, PlainTrainer
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import Sampler
from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import count_parameters
from tinyarith.ops.table import OpTable
from tinyarith.tasks.own.task import OwnTask
from tinyarith.training.footprint import activations_per_token
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState
from tinyarith.training.trainer import Trainer

MOST_WORKERS = 4  # with this process, each then draws two batches of a round
FEWEST_STEPS_FOR_WORKERS = 200  # a shorter run may be over before they have started
log = logging.getLogger(__name__)


class GpuBackend(Backend):
    device = "gpu"
    micro_batch_tokens = 2**15  # of the plain tier. The fused tier takes a batch whole.
    host_tokens = 0
    decode_numbers = 2**20

    def __init__(self, gpu: Gpu, table: str = "fast", precision: str = "auto", processes: int = 1) -> None:
        """`processes` may draw batches, this one among them."""
        super().__init__(plain_table(gpu), decode=decode)
        self.open_decode = open_decode
        has_bf16 = gpu.capability >= FIRST_WITH_BF16
        if precision in ("bf16", "tf32") and not has_bf16:
            raise InputError(f"a {gpu.name} has no {precision}: use --precision fp16 or float32")
        if table != "fast" and precision not in ("auto", "float32"):
            raise InputError(f"--table {table} computes in float32, so it cannot go with --precision {precision}")
        self.gpu, self.table, self.asked_precision, self.processes = gpu, table, precision, processes
        self.precision = ("bf16" if has_bf16 else "fp16") if precision == "auto" else precision
        self._trusted: dict[tuple[ModelConfig, str | None], Device | None] = {}  # by model and optimiser
        gpu.free_spare_memory()
        self._free_bytes = gpu.free_bytes()

    @property
    def options(self) -> dict[str, str]:
        return {"device": "gpu", "table": self.table, "precision": self.asked_precision}

    @property
    def description(self) -> str:
        fused = self.table == "fast" and None not in self._trusted.values()
        return f"{self.gpu.name} ({f'fused kernels, {self.precision}' if fused else 'plain CuPy, float32'})"

    def describe(self, recipe: Recipe) -> str:
        return f"{self.gpu.name} (plain CuPy, float32)" if recipe.further_terms else self.description

    def sampler(self, recipe: Recipe, hard: HardProblems) -> Sampler:
        """A user's own format, loss terms or task run in this process only."""
        worth_it = recipe.max_steps >= FEWEST_STEPS_FOR_WORKERS and not (
            recipe.format_file or recipe.loss or isinstance(recipe.data, OwnTask)
        )
        return PrefetchingSampler(recipe, hard, min(MOST_WORKERS, self.processes - 1) if worth_it else 0)

    def trainer(self, recipe: Recipe, state: TrainState, loss_scale: float | None = None) -> Trainer:
        if recipe.further_terms:
            if self.table == "fast" and not recipe.model_config.uses("local"):
                names = ", ".join(term.name for term in recipe.further_terms)
                log.warning(f"the fused tier has no further loss terms ({names}). Training goes on with the plain tier")
        elif device := self._fused(recipe, training=True):
            return FusedTrainer(device, recipe, state, loss_scale)
        return PlainTrainer(self.gpu, recipe, state, self.micro_batch_tokens, self.ops, self.optim)

    def inference_ops(self, recipe: Recipe) -> OpTable:
        """Always float32, so that a score does not depend on the precision that trained the model."""
        device = self._fused(recipe, training=False)
        return fused_table(device) if device else self.ops

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return map(self.on_device(work), jobs)

    def on_device(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.gpu.active()(function)

    def out_of_memory(self, recipe: Recipe) -> str:
        config, length = recipe.model_config, recipe.data.format.longest_line
        fused = self._trusted.get((config, _training_key(recipe)))
        bytes_each = np.dtype(STORED_AS[fused.real]).itemsize if fused else 8
        each_row = length * activations_per_token(config, length) * bytes_each
        fitting = min(recipe.batch_size // 2, (0.7 * self._free_bytes - 24 * count_parameters(config)) // each_row)
        if fitting < 1:
            return f"the {self.gpu.name} is out of memory, and no batch would fit: use a smaller model"
        return f"the {self.gpu.name} is out of memory: --batch-size {2 ** (int(fitting).bit_length() - 1)} would fit"

    def _fused(self, recipe: Recipe, training: bool) -> Device | None:
        key = (recipe.model_config, _training_key(recipe) if training else None)
        if recipe.model_config.uses("local"):  # it has no kernels by design, so there is nothing to warn of
            self._trusted[key] = None
        if self.table == "fast" and key not in self._trusted:
            try:
                device = Device(self.gpu, self.precision if training else "float32")
            except Exception as error:
                fault = f"linear has no cuBLAS ({probe.first_line(error)})"
            else:
                fault = self_test.find_fault(device, recipe, training)
            self._trusted[key] = None if fault else device
            if fault:
                self._fall_back(fault, "Training" if training else "Decoding")
        return self._trusted.get(key)

    def _fall_back(self, fault: str, work: str) -> None:
        try:
            probe.try_out(self.gpu)
        except Exception:  # after a bad memory access, CUDA refuses all further work from this process
            raise InputError(f"in the fused tier, {fault}, and it stopped the GPU: add --table reference") from None
        log.warning(f"in the fused tier, {fault}. {work} goes on with the plain tier")


def _training_key(recipe: Recipe) -> str:
    """What decides the kernels of a step, besides the model."""
    return recipe.optimizer + " and dropout" * bool(recipe.dropout)
