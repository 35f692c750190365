"""Making a recipe: a preset, with a user's settings laid over it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from tinyarith.errors import InputError
from tinyarith.optim.table import OPTIMIZERS
from tinyarith.tasks.catalogue import FROM_FILES, PRESETS, SETTINGS, TASKS, kind_of, takers_of, with_kind_of_file
from tinyarith.tasks.multiply import LOSSES
from tinyarith.tasks.own.pretrained import PRETRAINED, PretrainedPairs, with_base
from tinyarith.tasks.own.task import OwnTask
from tinyarith.tasks.own.task_file import is_task_file
from tinyarith.tasks.user_format import FormatFile
from tinyarith.terms.loss_file import LossFile
from tinyarith.training.recipe import Recipe
from tinyarith.util.settings import flag

_OF_RECIPE = {each.name for each in fields(Recipe) if each.init} - {"task_type", "task_settings"}
_OF_TASKS = {name for name in SETTINGS if takers_of(name)} | {"task_header", "task_path", "task_file"}


def make_recipe(preset: str | None = None, **settings: Any) -> Recipe:
    """A preset with some settings changed. With no preset, it is the one that `train` would take for them."""
    settings = with_kind_of_file(settings)
    preset = default_preset(settings) if preset is None else preset
    if str(preset) not in PRESETS:
        raise InputError(f"unknown --preset {preset!r}: choose from {', '.join(PRESETS)}")
    chosen = PRESETS[preset]
    task = kind_of(settings) if "task" in settings else chosen["task"]
    if not all(hasattr(TASKS[each].TASK, "neighbours") for each in (task, chosen["task"])):
        chosen = chosen | {"replay_share": 0.0}
    if task != chosen["task"]:
        chosen = chosen | TASKS[task].DEFAULTS
    for name in sorted(settings):
        if (takers := takers_of(name)) and task not in takers:
            raise InputError(f"{flag(name)} is for --task {' or '.join(takers)} only")
    if (optimizer := OPTIMIZERS.get(str(settings.get("optimizer")))) and optimizer.SPEC.learning_rate:
        chosen = chosen | {"learning_rate": optimizer.SPEC.learning_rate}
    if file := format_file(settings.get("format")):
        settings |= {"format": file.name, "format_file": file}
    if isinstance(loss := settings.get("loss"), str | Path) and loss:
        settings |= loss_settings(loss)
    if task in FROM_FILES:
        if "task" not in settings:
            raise InputError(f"--preset {preset} needs --task FILE")
        settings |= TASKS[task].TASK.settings_from_file(Path(settings["task"]), settings)
    return recipe_from(chosen | settings | {"preset": preset})


def recipe_from(settings: dict[str, Any]) -> Recipe:
    """The opposite of `Recipe.settings`. No preset is applied."""
    if unknown := settings.keys() - _OF_RECIPE - _OF_TASKS:
        raise InputError(f"a recipe has no setting {', '.join(sorted(unknown))}")
    if isinstance(loss := settings.get("loss"), str) and loss in LOSSES:
        settings = settings | {"loss_file": LOSSES[loss]}
    return Recipe(
        task_type=TASKS[kind_of(settings)].TASK,
        task_settings={name: settings[name] for name in settings if name in _OF_TASKS},
        **{name: settings[name] for name in settings if name in _OF_RECIPE},
    )


def default_preset(settings: dict[str, Any], needs_adamw: bool = False) -> str:
    """The first preset of the task that the settings name or imply. AdamW is kept where a run has a reason for it."""
    implied = [name for name, task in TASKS.items() if hasattr(task, "implied_by") and task.implied_by(settings)]
    task = kind_of(with_kind_of_file(settings)) if "task" in settings else [*implied, *TASKS][0]
    needs_adamw = needs_adamw or bool(settings.get("init_params")) or settings.get("optimizer", "muon") != "muon"
    presets = TASKS[task].PRESETS
    return [*(name for name in presets if not (needs_adamw and "optimizer" in presets[name])), *presets][0]


def with_task(recipe: Recipe, task: str | Path | None) -> Recipe:
    """A saved recipe, with the file of its own task, which must give the examples that it gave before."""
    own = recipe.data if isinstance(recipe.data, OwnTask) else None
    if task is None or (str(task) == recipe.task and not own):
        return recipe
    if not own or not is_task_file(task):
        raise InputError(f"--task {task} contradicts this model, which was trained on {recipe.task}")
    if isinstance(own, PretrainedPairs) and not own.task_path:  # it has not been tuned, so any examples will do
        return with_base(make_recipe(PRETRAINED, task=task, lora=0), own.base)
    read = own.read_again(Path(task))
    recipe = recipe.with_task_settings(task_path=str(read.path), task_file=read)
    recipe.data.training_side(1)  # which compares the fingerprints
    return recipe


def loss_settings(loss: str | Path) -> dict[str, Any]:
    if str(loss) in LOSSES:
        return {"loss": str(loss), "loss_fingerprint": "", "loss_file": LOSSES[str(loss)]}
    return LossFile.read(loss).settings


def format_file(format: str | Path | None) -> FormatFile | None:
    """The user's file, if that is what `--format` names."""
    return FormatFile.read(Path(format)) if format and str(format).endswith(".py") else None
