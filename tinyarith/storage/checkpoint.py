"""A checkpoint: one file with a model's weights and the recipe that made them."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from tinyarith.errors import InputError
from tinyarith.model.weights import Weights, count_parameters, shapes
from tinyarith.storage.pretrained import Base, base_weights, with_stored_base, without_base
from tinyarith.storage.task_paths import with_task_path, without_task_path
from tinyarith.storage.tensor_file import read_tensors, write_tensors
from tinyarith.storage.version_1 import MISSING_SETTINGS
from tinyarith.tasks.catalogue import SETTINGS
from tinyarith.tasks.recipes import recipe_from
from tinyarith.tasks.user_format import FormatFile
from tinyarith.training.losses import model_weights
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import RunState

MODEL_FILE = "model.safetensors"
BEST_SHIPPED = "exact"
PROVED = "proved"  # the shipped model for operands that are too long for that one
_PACKAGE = Path(__file__).resolve().parents[1]
# An installed package holds the shipped models. In a clone they lie beside it.
_SHIPPED = _PACKAGE / "checkpoints" if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent / "checkpoints"


class Checkpoint(NamedTuple):
    recipe: Recipe
    weights: Weights
    step: int = 0

    @classmethod
    def of_run(cls, state: RunState) -> "Checkpoint":
        return cls(state.recipe, model_weights(state.train_state.weights), state.step)

    def save(self, path: Path) -> None:
        write_tensors(path, without_base(self.recipe, self.weights), header(self.recipe, self.step))

    def merged(self) -> "Checkpoint":
        """A model with no adapters that computes the same: each matrix takes its correction in."""
        if not self.recipe.lora:
            return self
        w, recipe = self.weights, replace(self.recipe, lora=0)
        weights = {
            name: w[name] + w[f"{name}.lora_a"] @ w[f"{name}.lora_b"] if f"{name}.lora_a" in w else w[name]
            for name in shapes(recipe.model_config)
        }
        return Checkpoint(recipe, weights, self.step)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.safetensors"))


def is_foreign_folder(path: Path) -> bool:
    """Whether another library seems to have saved a model here."""
    try:
        with safe_open(path / MODEL_FILE, "numpy") as file:
            return (file.metadata() or {}).get("format") != "tinyarith"
    except (SafetensorError, OSError):
        return (path / "config.json").is_file() or (path / f"{MODEL_FILE}.index.json").is_file()


def locate(name: str | Path | None) -> Path:
    """Find the checkpoint that `name` means. It may name a file, a run folder or a shipped model."""
    path = Path(name or BEST_SHIPPED)
    if name and path.is_file():
        return path
    if name and is_foreign_folder(path):
        raise InputError(f"{path} is a Hugging Face folder, which is for ask, evaluate, generate and --init-params")
    if name and (path / MODEL_FILE).is_file():
        return path / MODEL_FILE
    if str(path) in shipped_models():
        return _SHIPPED / f"{path}.safetensors"
    if path.is_dir():
        raise InputError(f"{path} is a folder with no {MODEL_FILE} in it")
    raise InputError(f"{path} is no file, run folder or shipped model ({', '.join(shipped_models())})")


def load_checkpoint(name: str | Path | None = None, format_file: FormatFile | None = None) -> Checkpoint:
    if name and is_foreign_folder(Path(name)):
        base = Base(Path(name))
        return Checkpoint(base.recipe, base.weights)
    path = locate(name)
    weights, metadata = read_tensors(path)
    recipe, step = read_header(path, metadata, format_file)
    weights = base_weights(recipe) | weights
    check_weights(path, recipe, weights)
    return Checkpoint(recipe, weights, step)


def header(recipe: Recipe, step: int) -> dict[str, str]:
    return {"recipe": json.dumps(stored_settings(recipe)), "step": str(step)}


def stored_settings(recipe: Recipe) -> dict[str, Any]:
    """The settings as a file stores them. Every key of version 1 is included, even those of other tasks."""
    return MISSING_SETTINGS | without_task_path(recipe).settings()


def read_header(path: Path, metadata: dict[str, str], format_file: FormatFile | None) -> tuple[Recipe, int]:
    if "recipe" not in metadata or not metadata.get("step", "").isdecimal():
        raise InputError(f"{path} holds tensors but no recipe, so it is not a model")
    try:
        settings = json.loads(metadata["recipe"])
        if unknown := settings.keys() - MISSING_SETTINGS.keys() - SETTINGS.keys():
            raise ValueError(f"it has the setting {min(unknown)}")
        recipe = recipe_from(MISSING_SETTINGS | settings | {"format_file": format_file})
        sizes = [recipe.mlp_width or 1, *(size for shape in (recipe.block_shapes or {}).values() for size in shape)]
        if not (all(type(size) is int for size in sizes) and isinstance(recipe.rms_eps or 0.0, float)):
            raise ValueError("a size of its model is not a number")
    except (TypeError, KeyError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: its recipe cannot be read, and may need a newer tinyarith ({error})") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return with_stored_base(with_task_path(recipe), path), int(metadata["step"])


def check_weights(path: Path, recipe: Recipe, weights: Weights) -> None:
    config = recipe.model_config
    fits = sum(weight.size for weight in weights.values()) == count_parameters(config)
    if not fits or {name: weight.shape for name, weight in weights.items()} != shapes(config):
        raise InputError(f"{path} does not hold just the weights of its recipe: is it a {MODEL_FILE}?")
    if not all(weight.dtype == np.float32 and np.isfinite(weight).all() for weight in weights.values()):
        raise InputError(f"{path} holds weights that are not finite float32 numbers")
