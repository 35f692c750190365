"""The training loop: draw a batch, take a step, and now and then log, evaluate and save."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinyarith.data.sampler import Sampler
from tinyarith.errors import DivergedError
from tinyarith.training.state import RunState
from tinyarith.training.trainer import StepReport, Trainer, settings_at

if TYPE_CHECKING:
    from tinyarith.backends.base import Backend

Metrics = dict[str, Any]
LOG_EVERY = 10


class Callbacks(NamedTuple):
    on_step: Callable[[int, StepReport], object] = lambda step, report: None
    on_metrics: Callable[[Metrics], object] = lambda row: None
    save: Callable[[RunState], object] = lambda state: None
    should_stop: Callable[[], bool] = lambda: False
    evaluate: Callable[[RunState], Metrics] = lambda state: {}  # it may set `reached_target`
    sampler: Callable[[Trainer], Sampler] | None = None  # for batches that depend on the weights


@np.errstate(all="ignore")  # divergence is found from the values, since some BLAS libraries raise false warnings
def train(state: RunState, backend: "Backend", callbacks: Callbacks) -> None:
    """Bring `state` to the end of its run, or to the step at which `should_stop` says so."""
    recipe, started = state.recipe, time.perf_counter() - state.seconds

    with (
        closing(backend.trainer(recipe, state.train_state, state.loss_scale)) as trainer,
        closing(callbacks.sampler(trainer) if callbacks.sampler else backend.sampler(recipe, state.hard)) as sampler,
    ):
        for step in range(state.step + 1, recipe.max_steps + 1):
            problems, batch = sampler.draw(step)
            if step > 1 and recipe.data.curriculum.last_reset(step, recipe.max_steps) == step - 1:
                trainer.reset_optimizer()
            report = trainer.step(batch, step)  # forward, backward, clip, update: `train_step`, in step.py
            sampler.note(step, problems, batch, report)
            callbacks.on_step(step, report)

            state.reached_target = sampler.is_done
            last, stopping = step == recipe.max_steps or sampler.is_done, callbacks.should_stop()
            baseline = step == 1 and recipe.group_size  # a run that learns from reward also scores its first model
            evaluating = recipe.eval_every and (last or baseline or step % recipe.eval_every == 0)
            saving = last or stopping or (recipe.save_every and step % recipe.save_every == 0)
            logging = step == 1 or last or evaluating or step % LOG_EVERY == 0
            if not (logging or saving):
                continue

            row = _metrics(trainer, step, report) | sampler.metrics
            if evaluating or saving:
                sampler.read_reports()
                _copy_from_device(trainer, state, step)
            if evaluating:
                row |= callbacks.evaluate(state)
            state.seconds = time.perf_counter() - started
            if logging:
                callbacks.on_metrics(row | {"seconds": round(state.seconds, 2)})
            if saving or state.reached_target:
                callbacks.save(state)
            if stopping or state.reached_target:
                break


def _metrics(trainer: Trainer, step: int, report: StepReport) -> Metrics:
    return {
        "step": step,
        "examples": step * trainer.recipe.batch_size,
        "loss": report.loss,
        "learning_rate": float(settings_at(trainer.recipe, step, trainer.schedule).rate),
        "grad_norm": report.grad_norm if math.isfinite(report.grad_norm) else None,
    } | ({"loss_terms": report.by_term} if report.by_term else {})


def _copy_from_device(trainer: Trainer, state: RunState, step: int) -> None:
    snapshot = trainer.snapshot()
    if not snapshot.is_finite():
        raise DivergedError(f"the update at step {step} is not finite")
    state.step, state.train_state, state.loss_scale = step, snapshot, trainer.loss_scale()
