"""A whole run: the loop, with a folder to save into, a progress bar, Ctrl-C and the final score."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tinyarith.backends.base import Backend
from tinyarith.data.sampler import Sampler
from tinyarith.errors import DivergedError, FileInUseError, InputError, StoppedError, describe
from tinyarith.evaluation.generation import TextLoss
from tinyarith.evaluation.scoring import Predictor, Score, note_shortfall
from tinyarith.jobs.curves import draw_curves
from tinyarith.jobs.display import TrainingProgress
from tinyarith.jobs.fine_tuning import fitted
from tinyarith.jobs.proof_training import ProofSampler
from tinyarith.jobs.reward import RewardSampler, check_reward_run
from tinyarith.methods.proof import SAFE_MARGIN
from tinyarith.methods.task import MethodTask
from tinyarith.model.weights import count_parameters
from tinyarith.storage.checkpoint import MODEL_FILE, Checkpoint
from tinyarith.storage.run_folder import CURVES_FILE, Metrics, RunFolder
from tinyarith.tasks.own.plain_task import PlainTask
from tinyarith.tasks.own.task import OwnTask
from tinyarith.terms.loss_file import try_terms
from tinyarith.training import loop
from tinyarith.training.footprint import check_memory
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import RunState
from tinyarith.training.trainer import Trainer
from tinyarith.util.atomic_write import latest
from tinyarith.util.progress import progress_bar
from tinyarith.util.shell import command_line
from tinyarith.util.stop_signals import on_stop

REDRAW_SECONDS = 60
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    checkpoint: Checkpoint
    score: Score
    metrics: list[Metrics]
    seconds: float
    device: str
    path: Path | None = None
    resumed_from: int | None = None
    text_loss: TextLoss | None = None  # in place of a score, for text with no prompts

    def to_json(self) -> dict[str, Any]:
        recipe, _, step = self.checkpoint
        return (
            {
                "parameters": count_parameters(recipe.model_config),
                "steps": step,
                "examples": step * recipe.batch_size,
                "seconds": round(self.seconds, 2),
                "device": self.device,
                "checkpoint": self.path and str(self.path),
                "resumed_from": self.resumed_from,
            }
            | self.score.to_json()
            | self.proof
            | ({"held_out_loss": self.text_loss.loss, "tokens": self.text_loss.tokens} if self.text_loss else {})
        )

    @property
    def proof(self) -> dict[str, Any]:
        """For a run that trains on cases: how its last weights did on them all, and how those before that stage did."""
        if not isinstance(self.checkpoint.recipe.data, MethodTask):
            return {}
        checks = [row for row in self.metrics if "cases" in row]
        if not checks:
            return {"proved": False}
        last = {name: checks[-1][name] for name in ("cases", "wrong_cases", "least_margin")}
        return last | {"proved": last["least_margin"] >= SAFE_MARGIN, "wrong_before": checks[0]["wrong_cases"]}


def begin(recipe: Recipe, backend: Backend, start: Checkpoint | None = None) -> RunState:
    """Make the state at step 0. Every check that can be made in advance is made here, before a file is written."""
    recipe = backend.adopt(recipe)
    weights = None
    if start:
        recipe, weights = fitted(start, recipe)
        backend.check_computes(start.recipe)
        if (start.recipe.split, start.recipe.held_out_share) != (recipe.split, recipe.held_out_share):
            log.warning("--init-params was trained on another split, so it has seen problems held out here")
    elif recipe.init_params:
        raise InputError(f"this recipe starts from the model {recipe.init_params}: give that to fit, as init_params=")
    elif recipe.lora:
        raise InputError("--lora tunes a trained model, so it needs --init-params")
    elif recipe.preset == "reference-finetune":
        raise InputError("--preset reference-finetune needs --init-params, the model of a reference run")
    if isinstance(recipe.data, PlainTask) and (recipe.group_size or recipe.target_accuracy is not None):
        raise InputError("text with no prompts has no right answers, which --group-size and --target-accuracy need")
    if recipe.group_size:
        if isinstance(recipe.data, MethodTask):
            raise InputError("a method is learned from its cases, so it cannot go with --group-size")
        if len(recipe.data.curriculum.starts) > 1:
            raise InputError("a run that learns from reward has no stages, so STAGES cannot go with --group-size")
        check_reward_run(recipe, has_start=start is not None)
    if isinstance(recipe.data, MethodTask) and recipe.target_accuracy is not None:
        raise InputError("this run stops when its model is proved, so it cannot go with --target-accuracy")
    own = {name.partition(".")[0] for name in backend.own_ops} & {"block", "local_attention"}
    if isinstance(recipe.data, MethodTask) and own:
        files = " and ".join(f"{name}.py" for name in sorted(own))
        raise InputError(f"this run's loss and proof reach inside our block and attention: use --ops without {files}")
    check_memory(recipe, backend.host_tokens)
    if not recipe.data.training_side(1):
        raise InputError("every problem is held out: lower --held-out-share")
    if recipe.target_accuracy is not None and not recipe.data.first("monitor", 1):
        raise InputError("there are too few held-out problems to judge --target-accuracy by")
    state = RunState.fresh(recipe, weights or backend.first_weights(recipe))
    check_terms(state, backend)
    state.options = backend.options
    return state


def check_terms(state: RunState, backend: Backend) -> None:
    """Our own terms on our own ops need no trial."""
    if state.recipe.loss or backend.own_ops:
        try_terms(
            backend.readable.ops, state.recipe, state.train_state, draws_problems=own_sampler(state, backend) is None
        )


def run(
    state: RunState,
    backend: Backend,
    folder: RunFolder | None = None,
    callback: Callable[[Metrics], object] | None = None,
    progress: bool = True,
    resumed: bool = False,
    scored: bool = True,
) -> Outcome:
    resumed_from = state.step if resumed else None
    rows = folder.rewind_metrics(state.step) if folder else []
    if folder and state.finished:
        folder.save(state)  # the run may have been killed between its last two files
    if not state.finished:
        state.options = backend.options
        _train(state, backend, folder, rows, callback, progress)
    if folder:
        folder.write(CURVES_FILE, partial(draw_curves, rows))
        _check_model_saved(folder, state)
    path, recipe = folder.path / MODEL_FILE if folder else None, state.recipe
    outcome = Outcome(Checkpoint.of_run(state), Score(), rows, state.seconds, backend.device, path, resumed_from)
    if not (scored and recipe.final_exact_n):
        return outcome
    predictor = Predictor.of(backend, recipe, outcome.checkpoint.weights)
    if isinstance(recipe.data, PlainTask):
        return replace(outcome, text_loss=TextLoss.of(predictor, final_problems(recipe)))
    return replace(outcome, score=_final_score(predictor, progress))


def _train(
    state: RunState,
    backend: Backend,
    folder: RunFolder | None,
    rows: list[Metrics],
    callback: Callable[[Metrics], object] | None,
    progress: bool,
) -> None:
    saved_step, drawn_at = state.step, time.monotonic()

    def on_metrics(row: Metrics) -> None:
        rows.append(row)
        display.on_metrics(row)
        if folder:
            folder.log(row)
        if callback:
            callback(row)

    def save(state: RunState) -> None:
        nonlocal saved_step, drawn_at
        if folder:
            folder.save(state)
            saved_step = state.step
            if time.monotonic() - drawn_at > REDRAW_SECONDS:
                folder.write(CURVES_FILE, partial(draw_curves, rows))
                drawn_at = time.monotonic()

    def kept() -> str:
        return f"; {folder.path} keeps step {saved_step}" if folder else ""

    # A signal lets the step finish and be saved, so that no update is left half done. A second Ctrl-C stops at once.
    stopping = threading.Event()
    try:
        with (
            on_stop(stopping.set) if folder else nullcontext(),
            closing(TrainingProgress(state, backend.device, progress)) as display,
        ):
            evaluate = evaluator(state.recipe, backend)
            sampler = own_sampler(state, backend)
            callbacks = loop.Callbacks(display.on_step, on_metrics, save, stopping.is_set, evaluate, sampler)
            loop.train(state, backend, callbacks)
    except DivergedError as error:
        if folder:
            folder.write(CURVES_FILE, partial(draw_curves, rows))
        raise DivergedError(f"{error}{kept()}. Try a lower --learning-rate") from None
    except MemoryError:
        raise InputError(backend.out_of_memory(state.recipe)) from None
    except OSError as error:
        raise InputError(f"{describe(error)}{kept()}") from None
    if folder and stopping.is_set():
        raise StoppedError(f"stopped and saved at step {state.step}. Go on with: {_resume_command(folder, state)}")


def own_sampler(state: RunState, backend: Backend) -> Callable[[Trainer], Sampler] | None:
    """The sampler of a run whose batches depend on its weights."""
    if state.recipe.group_size:
        return partial(RewardSampler, backend)
    return partial(ProofSampler, backend, state.hard) if isinstance(state.recipe.data, MethodTask) else None


def _check_model_saved(folder: RunFolder, state: RunState) -> None:
    """Fail if the model's file could not be replaced, because other commands would then read an older model."""
    if folder.in_use(MODEL_FILE):
        path = folder.path / MODEL_FILE
        raise FileInUseError(
            f"{path} is still open in another program, so the finished model is in {latest(path)}. "
            f"Close that program, then finish with: {_resume_command(folder, state)}"
        )


def evaluator(recipe: Recipe, backend: Backend) -> Callable[[RunState], Metrics]:
    monitor = recipe.data.first("monitor", recipe.eval_samples) if recipe.eval_every else None
    training = recipe.data.training_side(recipe.eval_samples) if recipe.eval_every else None

    def evaluate(state: RunState) -> Metrics:
        if not (monitor and training):
            return {}
        predictor = Predictor.of(backend, recipe, Checkpoint.of_run(state).weights)
        if isinstance(recipe.data, PlainTask):
            losses = [TextLoss.of(predictor, texts).loss for texts in (training, monitor)]
            return {"train_loss": losses[0], "held_out_loss": losses[1]} if math.isfinite(sum(losses)) else {}
        score, (right, tokens, loss) = predictor.score(monitor), predictor.teacher_forced(monitor)
        trained = predictor.score(training)
        if recipe.target_accuracy is not None and state.step >= min(recipe.min_steps, recipe.max_steps):
            worst = min(correct / total for correct, total in [*score.by_op().values(), (score.correct, score.total)])
            state.reached_target = worst >= recipe.target_accuracy
        return score.to_json() | {
            "right_tokens": right,
            "tokens": tokens,
            "token_accuracy": right / tokens,
            "held_out_accuracy": score.correct / score.total,
            "held_out_loss": loss if math.isfinite(loss) else None,
            "train_accuracy": trained.correct / trained.total,
        }

    return evaluate


def final_problems(recipe: Recipe) -> Any:
    """The problems for the final score. They leave out any that were used to decide when to stop training."""
    task, count = recipe.data, recipe.final_exact_n
    return task.held_out(count) if recipe.target_accuracy is None else task.first("final", count)


def _final_score(predictor: Predictor, progress: bool) -> Score:
    recipe = predictor.recipe
    problems = final_problems(recipe)
    if progress and recipe.final_exact_n != Recipe.final_exact_n:  # a small task has fewer, and that is no news
        note_shortfall(len(problems), recipe.final_exact_n)
    with progress_bar(len(problems), "scoring", "problem", progress, leave=False) as bar:
        return predictor.score(problems, bar.update)


def _resume_command(folder: RunFolder, state: RunState) -> str:
    words = ["python", "-m", "tinyarith.train", "--resume", str(folder.path)]
    if state.recipe.format_file:
        words += ["--format", state.recipe.format]
    if isinstance(state.recipe.data, OwnTask) and state.recipe.task.lower().endswith(".py"):
        words += ["--task", state.recipe.data.task_path]
    if state.recipe.loss_fingerprint:
        words += ["--loss", state.recipe.loss]
    if state.recipe.own_ops:
        words += ["--ops", "PATH"]
    return command_line(*words)
