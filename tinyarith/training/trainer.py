"""A trainer keeps a run's tensors on a device. It hands each batch to the step, and brings back a report."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data import micro_batches
from tinyarith.data.batch import Batch
from tinyarith.errors import DivergedError
from tinyarith.ops.arrays import Array
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.optim import schedule
from tinyarith.optim.spec import Settings
from tinyarith.optim.table import READABLE, OptimTable
from tinyarith.training.losses import SummedLosses
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState
from tinyarith.training.step import StepOps, accumulate, train_step, update


class StepReport(NamedTuple):
    loss: float
    grad_norm: float
    token_losses: Array  # shaped like the batch's tokens
    by_term: dict[str, float] | None = None  # if the loss has further terms


def checked(report: StepReport, step: int) -> StepReport:
    if not math.isfinite(report.loss):
        raise DivergedError(f"the loss at step {step} is {report.loss}")
    return report


def settings_at(recipe: Recipe, step: int, learning_rate: Callable[..., float] = schedule.learning_rate) -> Settings:
    peak = recipe.learning_rate
    rate = learning_rate(step, peak, peak * recipe.floor_share, recipe.warmup_steps, recipe.max_steps)
    since_reset = step - recipe.data.curriculum.last_reset(step, recipe.max_steps)
    return Settings(since_reset, rate, recipe.beta1, recipe.beta2, recipe.epsilon, recipe.weight_decay)


def with_noise(recipe: Recipe, batch: Batch, step: int) -> Batch:
    """A seed for each row, for dropout or for a user's block. A resumed run draws the same ones."""
    if not (recipe.dropout or recipe.own_ops):
        return batch
    seeds = np.random.default_rng([recipe.seed, step, 3]).integers(2**31, size=len(batch.tokens), dtype=np.int32)
    return batch._replace(seeds=seeds, dropout=recipe.dropout)


class Trainer:
    """A trainer updates its own copy of the state that it is given. Frozen weights need no copy."""

    def __init__(
        self, ops: OpTable, recipe: Recipe, state: TrainState, micro_batch_tokens: int, optim: OptimTable = READABLE
    ) -> None:
        self.recipe, self.micro_batch_tokens, self.schedule = recipe, micro_batch_tokens, optim.learning_rate
        self.ops = StepOps(ops, accumulate, optim.clip, partial(update, optim.updates))
        self.state = state.mapped(np.copy, skip=recipe.frozen).mapped(ops.to_device)

    def step(self, batch: Batch, step: int) -> StepReport:
        skip_prompt = not any(term.reads_prompt for term in self.recipe.loss_terms)
        parts = micro_batches.split(with_noise(self.recipe, batch, step), self.micro_batch_tokens, skip_prompt)
        on_device = [part.micro_batch.moved(self.ops.model.to_device) for part in parts]
        settings = settings_at(self.recipe, step, self.schedule)
        losses, grad_norm = train_step(self.ops, self.recipe, self.state, on_device, settings)
        return self.report(step, batch, parts, losses, grad_norm)

    def report(
        self, step: int, batch: Batch, parts: list[micro_batches.Part], losses: list[Losses], grad_norm: Any
    ) -> StepReport:
        to_host, token_losses = self.ops.model.to_host, np.zeros(batch.tokens.shape, np.float32)
        for part, each in zip(parts, losses, strict=True):
            token_losses[part.where] = to_host(each.by_token)
        loss = sum(float(to_host(each.loss)) for each in losses)
        terms = [each.by_term for each in losses if isinstance(each, SummedLosses)]
        by_term = {name: sum(float(to_host(each[name])) for each in terms) for name in terms[0]} if terms else None
        return checked(StepReport(loss, float(to_host(grad_norm)), token_losses, by_term), step)

    def snapshot(self) -> TrainState:
        """A copy of the weights and the moments, as NumPy arrays."""
        return self.state.mapped(self.ops.model.to_host).mapped(np.copy, skip=self.recipe.frozen)

    def set_weight(self, name: str, values: Array) -> None:
        """In place, since worker processes may share the tensor."""
        self.state.weights[name][...] = self.ops.model.to_device(values)

    def reset_optimizer(self) -> None:
        for moments in self.state.moments.values():
            for moment in moments.values():
                moment[...] = 0

    def loss_scale(self) -> float | None:
        """The factor by which a float16 trainer scales the loss. Other trainers have none."""
        return None

    def close(self) -> None:
        """Release whatever the trainer started."""
