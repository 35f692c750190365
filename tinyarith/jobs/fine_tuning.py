"""Starting a run from a trained model, whose data or format may have been another."""

from dataclasses import replace
from typing import Any

from tinyarith.data.format import SPARE_POSITIONS
from tinyarith.data.text.problems import quoted
from tinyarith.errors import InputError
from tinyarith.model.weights import Weights, is_adapter, shapes
from tinyarith.storage.checkpoint import Checkpoint
from tinyarith.storage.pretrained import base_of
from tinyarith.tasks.own.pretrained import PRETRAINED, ready_to_tune
from tinyarith.tasks.own.task import OwnTask
from tinyarith.tasks.running_text.task import RunningText
from tinyarith.tasks.user_format import UserFormat
from tinyarith.training.recipe import MODEL_SHAPE, Recipe
from tinyarith.training.state import first_weights
from tinyarith.util.settings import flag

_REFUSED = "--init-params does not fit"
_BESIDES_LORA = [name for name in MODEL_SHAPE if name != "lora"]
_NAMED = 10  # characters, in an error


def preset_for(start: Checkpoint, given: dict[str, Any]) -> str | None:
    return PRETRAINED if base_of(start.recipe) and "task" in given else None


def shape_of(start: Recipe, recipe: Recipe, given: dict[str, Any]) -> Recipe:
    """For a task of one's own, the model's shape and its context are the start's, unless the user gave others."""
    if not (isinstance(start.data, OwnTask) and isinstance(recipe.data, OwnTask)):
        return recipe
    if isinstance(start.data, RunningText) and isinstance(recipe.data, RunningText) and "context" not in given:
        recipe = recipe.with_task_settings(context=start.data.context)
    kept = MODEL_SHAPE if start.lora else _BESIDES_LORA
    recipe = replace(recipe, **{name: getattr(start, name) for name in kept if name not in given})
    _check_settings(start, recipe, _BESIDES_LORA)
    return recipe


def fitted(start: Checkpoint, recipe: Recipe) -> tuple[Recipe, Weights]:
    """The recipe and the first weights of a run from `start`. Whatever does not fit is named in an error."""
    if base := base_of(start.recipe):
        recipe = ready_to_tune(recipe, base)
        _check_settings(start.recipe, recipe, ["lora"] if start.recipe.lora else [])
        return recipe, first_weights(recipe, given=start.weights)
    if recipe.lora and recipe.model_config.uses("local"):
        raise InputError("a model with local attention learns its mask too, so it cannot go with --lora")
    start = start if start.recipe.lora == recipe.lora else start.merged()  # adapters of the same rank go on learning
    old, new = start.recipe.data, recipe.data
    both_own = isinstance(old, OwnTask) and isinstance(new, OwnTask)  # their files may differ
    _check_settings(start.recipe, recipe, _BESIDES_LORA if both_own else ["task", *_BESIDES_LORA])
    _check_tokens(start.recipe, recipe)
    _check_length(start.recipe, recipe)
    if isinstance(old, OwnTask) and isinstance(new, OwnTask):
        recipe = recipe.with_task_settings(task_header=new.task_header | _kept_layout(old, new))

    # A token keeps its row, wherever this format puts it. Positions that only this format has are spare ones.
    fresh = first_weights(recipe)
    weights = {name: x for name, x in fresh.items() if is_adapter(name)} | start.weights
    rows = old.format.tokenizer.encode(recipe.data.format.tokenizer.vocabulary)
    weights["token_embedding"] = weights["token_embedding"][rows]
    if "head" in weights:
        weights["head"] = weights["head"][:, rows].copy()
    if (table := fresh.get("position_embedding")) is not None:
        learned = weights["position_embedding"][: len(table)]
        table[: len(learned)] = learned
        weights["position_embedding"] = table
    for name, shape in shapes(recipe.model_config).items():
        if weights[name].shape != shape:
            raise InputError(f"{_REFUSED}: its {name} has the shape {weights[name].shape}, and this run needs {shape}")
    return recipe, weights


def _check_settings(start: Recipe, recipe: Recipe, names: list[str]) -> None:
    for name in names:
        if (has := getattr(start, name)) != (wanted := getattr(recipe, name)):
            raise InputError(f"{_REFUSED}: it has {flag(name)} {has}, and this run {wanted}")


def _check_tokens(start: Recipe, recipe: Recipe) -> None:
    format, known = recipe.data.format, start.data.format.tokenizer.ids
    if unknown := [token for token in format.tokenizer.vocabulary if token not in known]:
        user = f"the format {recipe.format}"
        if isinstance(recipe.data, OwnTask):
            user = recipe.task
        named = ", ".join(quoted(format.label(token)) for token in unknown[:_NAMED])
        more = f" and {len(unknown) - _NAMED:,} more" if unknown[_NAMED:] else ""
        raise InputError(f"{_REFUSED}: it has no token for {named}{more}, which {user} uses")


def _check_length(start: Recipe, recipe: Recipe) -> None:
    """Only learned positions set a limit. A text's last token is a target, and needs none."""
    has, needs = start.model_config.max_length, recipe.data.format.longest_line - 1
    if isinstance(recipe.data.format, UserFormat):
        needs -= SPARE_POSITIONS  # which it keeps for a working that is longer than any of its samples
    if start.model_config.uses("learned") and needs > has:
        what = f"the longest text of the format {recipe.format}"
        if isinstance(recipe.data, RunningText):
            what = f"--context {recipe.data.context}"
        elif isinstance(recipe.data, OwnTask):
            what = f"the longest example of {recipe.task}, with {recipe.data.layout.longest_example:,} characters,"
        raise InputError(f"{_REFUSED}: it has learned {has:,} positions, and {what} needs {needs:,}")


def _kept_layout(old: OwnTask, new: OwnTask) -> dict[str, Any]:
    """The tuned model takes every character that the first one took, and every length if their data is of one kind."""
    kept: dict[str, Any] = {"characters": old.layout.characters}
    for name in old.layout._fields[1:] if type(old) is type(new) else ():
        kept[name] = (min if name == "shortest_prompt" else max)(old.task_header[name], new.task_header[name])
    return kept
