"""Trainers for both tiers. Each runs `train_step`: the plain one as it is, and the fused one from a CUDA graph."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from tinyarith.backends.gpu.context import Gpu
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.graph import Graphed
from tinyarith.backends.gpu.optim import FusedOptimizer
from tinyarith.backends.gpu.table import fused_table
from tinyarith.data.batch import Batch
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.replay import ROUND
from tinyarith.model.weights import is_matrix
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable
from tinyarith.optim import schedule
from tinyarith.optim.table import OptimTable
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState
from tinyarith.training.step import StepOps, accumulate, train_step
from tinyarith.training.trainer import StepReport, Trainer, checked, settings_at, with_noise

FIRST_SCALE, GROW_EVERY = 2.0**12, 200  # the float16 loss scale doubles now and then, and halves on overflow
Staging = dict[str, Array]  # pinned host buffers for one step. Copies to and from them do not make the host wait.


class PlainTrainer(Trainer):
    def __init__(
        self, gpu: Gpu, recipe: Recipe, state: TrainState, micro_batch_tokens: int, ops: OpTable, optim: OptimTable
    ) -> None:
        super().__init__(ops, recipe, state, micro_batch_tokens, optim)
        self.gpu = gpu

    def step(self, batch: Batch, step: int) -> StepReport:
        with self.gpu.active():  # for the gradient sums, the clipping and the update
            return super().step(batch, step)

    def set_weight(self, name: str, values: Array) -> None:
        with self.gpu.active():
            super().set_weight(name, values)

    def reset_optimizer(self) -> None:
        with self.gpu.active():
            super().reset_optimizer()


class PendingReport:
    """A StepReport of a step that may still be running. Reading any field waits for it."""

    def __init__(self, wait: Callable[[], None]) -> None:
        self._wait = wait
        self.report: StepReport | None = None

    def __getattr__(self, field: str) -> Any:
        if self.report is None:
            self._wait()
        return getattr(self.report, field)


class FusedTrainer(Trainer):
    """The host queues a step and goes on, without waiting. Up to ROUND steps can be in flight."""

    def __init__(
        self, device: Device, recipe: Recipe, state: TrainState, loss_scale: float | None = None, graph: bool = True
    ) -> None:
        self.device, self.recipe, self.schedule = device, recipe, schedule.learning_rate
        self.is_scaled = device.real == "fp16"
        self.scale = device.upload(np.array([(loss_scale or FIRST_SCALE) if self.is_scaled else 1.0]))

        # A graph has one shape, so every batch is padded to the longest line that the task can give.
        format, B = recipe.data.format, recipe.batch_size
        T, self.first = format.longest_line - 1, format.shortest_prompt - 1
        self.inputs: dict[str, Any] = {
            "tokens": device.empty((B, T), "int32"),
            "targets": device.empty((B, T - self.first), "int32"),
            "loss_weights": device.empty((B, T - self.first)),
            "schedule": device.empty((4,)),
        }
        if (config := recipe.model_config).uses("place") or config.uses("grid"):
            self.inputs["places"] = device.empty((B, T, 4) if config.uses("grid") else (B, T), "int32")
        if recipe.dropout:
            self.inputs["seeds"] = device.empty((B,), "int32")
        outputs = {"by_token": (B, T - self.first), "loss": (), "grad_norm": ()}
        layout = {name: (x.shape, x.kind) for name, x in self.inputs.items()}
        layout |= {name: (shape, "float32") for name, shape in outputs.items()}
        self.staging = [{name: device.pinned(*each) for name, each in layout.items()} for _ in range(ROUND)]
        self.in_flight: deque[tuple[int, Batch, Staging, PendingReport]] = deque()

        def upload(tensors: dict[str, Array]) -> dict[str, Any]:
            return {name: device.upload(x, pad=is_matrix(name)) for name, x in tensors.items()}

        # The model multiplies by copies of the matrices in the working precision. The update keeps them fresh.
        self.master = TrainState(upload(state.weights), {name: upload(each) for name, each in state.moments.items()})
        table = fused_table(device, self.scale)
        copies = table.load(
            {name: w for name, w in state.weights.items() if is_matrix(name) and device.real != "float32"}
        )
        self.state = self.master._replace(weights=self.master.weights | copies)
        optimizer = FusedOptimizer(device, self.master.weights, self.scale, self.inputs["schedule"])
        self.ops = StepOps(table, accumulate, optimizer.clip, optimizer.update)
        self.graphed = Graphed(device.gpu, self._train_step, graph)

    def step(self, batch: Batch, step: int) -> Any:
        if len(self.in_flight) == len(self.staging):
            self._wait()
        staging, gpu = self.staging[len(self.in_flight)], self.device.gpu
        self._stage(staging, batch, step)
        with gpu.active():
            for name, tensor in self.inputs.items():
                tensor.memory.set(staging[name], gpu.stream)
            for name, tensor in self.graphed().items():
                tensor.memory.get(gpu.stream, out=staging[name], blocking=False)
        self.in_flight.append((step, batch, staging, pending := PendingReport(self._wait)))
        return pending

    def snapshot(self) -> TrainState:
        return self.master.mapped(self.device.download).mapped(np.ascontiguousarray)

    def reset_optimizer(self) -> None:
        for moments in self.master.moments.values():
            for moment in moments.values():
                self.device.overwrite(moment, np.zeros(moment.memory.shape, np.float32))

    def loss_scale(self) -> float | None:
        return float(self.device.download(self.scale)[0]) if self.is_scaled else None

    def close(self) -> None:
        self.graphed.close()

    def _train_step(self) -> dict[str, Any]:
        arrays = {name: x for name, x in self.inputs.items() if name != "schedule"}
        settings = settings_at(self.recipe, 1)  # the kernels take its step and its rate from "schedule" instead
        (losses,), grad_norm = train_step(
            self.ops,
            self.recipe,
            self.state,
            [MicroBatch(**arrays, first=self.first, dropout=self.recipe.dropout)],
            settings,
        )
        return {"by_token": losses.by_token, "loss": losses.loss, "grad_norm": grad_norm}

    def _stage(self, staging: Staging, batch: Batch, step: int) -> None:
        arrays = {
            "tokens": batch.tokens[:, :-1],
            "targets": batch.tokens[:, self.first + 1 :],
            "loss_weights": batch.loss_weights[:, self.first + 1 :],
        } | ({"places": batch.places[:, :-1]} if batch.places is not None and "places" in staging else {})
        for name, array in arrays.items():
            rows, columns = array.shape[:2]  # learning from reward leaves some rows out
            staging[name][:rows, :columns], staging[name][:rows, columns:], staging[name][rows:] = array, 0, 0
        if self.recipe.dropout:
            staging["seeds"][: len(batch.tokens)] = with_noise(self.recipe, batch, step).seeds
        since_reset, rate, beta1, beta2, *_ = settings_at(self.recipe, step)
        growth = 2 if self.is_scaled and step % GROW_EVERY == 0 else 1
        staging["schedule"][:] = rate, 1 - beta1**since_reset, 1 - beta2**since_reset, growth

    def _wait(self) -> None:
        """Once every copy has finished, the reports are read out, and the staging buffers can be reused."""
        self.device.gpu.synchronize()
        while self.in_flight:
            step, batch, staging, pending = self.in_flight[0]
            token_losses: Array = np.zeros(batch.tokens.shape, np.float32)
            rows, length = token_losses.shape
            token_losses[:, self.first + 1 :] = staging["by_token"][:rows, : length - self.first - 1]
            pending.report = checked(
                StepReport(float(staging["loss"]), float(staging["grad_norm"]), token_losses), step
            )
            self.in_flight.popleft()
