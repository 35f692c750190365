"""Loading and training a model from Python, with the defaults that a script or a notebook wants."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.backends.choose import choose_backend
from tinyarith.errors import InputError
from tinyarith.evaluation.language_model import model_of
from tinyarith.evaluation.model import Model
from tinyarith.jobs.run import begin, run
from tinyarith.storage.checkpoint import Checkpoint, load_checkpoint
from tinyarith.storage.run_folder import RunFolder
from tinyarith.tasks.recipes import default_preset, format_file, make_recipe, with_task
from tinyarith.training.recipe import Recipe


def load(
    checkpoint: str | Path | None = None,
    *,
    format: str | Path | None = None,
    task: str | Path | None = None,
    device: str = "cpu",
    threads: int | None = None,
    ops: str | Path | None = None,
) -> Model:
    """Open a file, a run folder or a shipped model; by default, the best five-operation one.

    `format` is the .py file of your own format, for a model that was trained on one. `ops` is as for `fit`.
    `task` is the file of your own task. Scoring needs it if it is Python, or if the data has moved.
    A Hugging Face folder that holds a Llama gives a `LanguageModel`.
    """
    loaded = load_checkpoint(checkpoint, format_file(format))
    return model_of(loaded._replace(recipe=with_task(loaded.recipe, task)), _backend(device, threads, ops))


def from_weights(
    recipe: Recipe, weights: Mapping[str, Any], *, device: str = "cpu", threads: int | None = None
) -> Model:
    """A model of weights from a loop of your own. They are copied, as float32."""
    copies = {name: np.array(weight, np.float32) for name, weight in weights.items()}
    model = model_of(Checkpoint(recipe, copies), _backend(device, threads, None))
    for name, weight in model.checkpoint.weights.items():  # `checkpoint` checks their names and shapes
        if not np.isfinite(weight).all():
            raise InputError(f"weights[{name!r}] holds numbers that are not finite")
    return model


def fit(
    recipe: Recipe | None = None,
    *,
    callback: Callable[[dict[str, Any]], object] | None = None,
    folder: str | Path | None = None,
    init_params: str | Path | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = True,
    ops: str | Path | None = None,
) -> Model:
    """Train a recipe, by default that of the `train` command, and return the model.

    `callback` gets each row of metrics. Nothing is written unless `folder` names a new run folder.
    `ops` is a practice folder or one file, whose functions take the place of ours.
    """
    recipe = recipe or make_recipe(default_preset({"init_params": init_params}, ops is not None))
    backend = _backend(device, threads, ops)
    start = None
    if init_params:
        start, recipe = load_checkpoint(init_params, recipe.format_file), replace(recipe, init_params=str(init_params))
    state = begin(recipe, backend, start)
    with ExitStack() as stack:
        held = None
        if folder:
            held = stack.enter_context(closing(RunFolder.create(Path(folder).parent, Path(folder).name, state)))
        return model_of(run(state, backend, held, callback, progress, scored=False).checkpoint, backend)


def _backend(device: str, threads: int | None, ops: str | Path | None) -> Backend:
    if ops is None:
        return choose_backend(device, threads=threads)
    from tinyarith.classroom.student_backend import StudentBackend

    return StudentBackend.open(Path(ops), device)
