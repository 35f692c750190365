"""Which models a page can hold, and what it calls them."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from tinyarith.backends.base import Backend
from tinyarith.errors import InputError
from tinyarith.model.weights import count_parameters
from tinyarith.storage.checkpoint import BEST_SHIPPED, MODEL_FILE, PROVED, Checkpoint, load_checkpoint, locate
from tinyarith.storage.pretrained import base_of
from tinyarith.storage.support import Support, own_code
from tinyarith.storage.tensor_file import read_tensors
from tinyarith.tasks.own.task import OwnTask
from tinyarith.tasks.recipes import with_task

DEFAULT_MODELS = (PROVED, BEST_SHIPPED, "4x4-rope", "4x4-learned")
# What the scripts can run. The page checks a dropped checkpoint against the same list.
IN_BROWSER = Support(
    choices={
        "format": (
            *("worked", "carry", "carry-bare", "carry-msd", "carry-bare-msd"),
            *("direct", "reversed", "partials", "running", "squared", "school", "residues", "text"),
        ),
        "split": ("mirror", "ordered", "reference"),
        "positions": ("learned", "sinusoidal", "rope", "alibi", "none", "place", "grid", "local"),
        "norm": ("layer", "rms"),
        "mlp": ("gelu", "swiglu"),
    },
    any_value=("rope_base", "kv_heads", "tie_embeddings", "places", "fields"),
    tensors=(
        *("token_embedding", "position_embedding", "place_embedding", "field_embedding", "head"),
        *("attn.qkv", "attn.bias", "attn.mask", "attn.out", "mlp.up", "mlp.down"),
        *(f"{norm}_norm.{weight}" for norm in ("attn", "mlp", "final") for weight in ("gain", "bias")),
    ),
)
MOST_PARAMETERS = 5_000_000  # on one page, which is then about 27 MB


def load_models(sources: Iterable[str], task: str | None = None) -> dict[str, Checkpoint]:
    """Load the models in order, and give each a distinct name. `task` is the file of the user's own task, if any."""
    models: dict[str, Checkpoint] = {}
    for source in sources:
        path = locate(source)
        name = first_choice = _name_of(path)
        for copy in range(2, len(models) + 2):
            name = f"{first_choice} ({copy})" if name in models else name
        models[name] = _load(path)
        _check_size(models)
    for name in [name for name, model in models.items() if isinstance(model.recipe.data, OwnTask)] or models:
        models[name] = models[name]._replace(recipe=with_task(models[name].recipe, task))
    return models


def _name_of(path: Path) -> str:
    """The name of the run folder or the file. Never the home folder's, which would give away the user's name."""
    folder = path.absolute().parent
    return (folder.name if path.name == MODEL_FILE and folder.resolve() != Path.home().resolve() else "") or path.stem


def _load(path: Path) -> Checkpoint:
    if written := _own_writing(path):
        raise InputError(f"{path} writes a {written} of your own, which is Python code that a page cannot run")
    checkpoint = load_checkpoint(path)
    if base_of(checkpoint.recipe):
        raise InputError(f"{path} is a tuned Hugging Face model, whose tokenizer has no browser version")
    recipe = (checkpoint := checkpoint.merged()).recipe
    for name in own_code(recipe):
        raise InputError(f"{path} was trained with a {name} of your own, which is Python code that a page cannot run")
    Backend().check_computes(recipe)
    for what in IN_BROWSER.lacks(recipe):
        raise InputError(f"{path} uses {what}, which has no browser version: `ask` and `audit` can run it")
    return checkpoint


def _own_writing(path: Path) -> str | None:
    """This is checked before loading, or the user would be asked for its Python file and then be refused."""
    _, metadata = read_tensors(path)
    with contextlib.suppress(KeyError, TypeError, ValueError):  # loading says what is wrong with such a recipe
        recipe = json.loads(metadata["recipe"])
        if "task" in recipe and recipe["task"] == "method":
            return "method"
        if str(recipe["format"]).endswith(".py"):
            return "format"
    return None


def _check_size(models: dict[str, Checkpoint]) -> None:
    total = sum(count_parameters(model.recipe.model_config) for model in models.values())
    if total > MOST_PARAMETERS:
        *others, last = models
        what = f"{', '.join(others)} and {last} are together" if others else f"{last} is"
        raise InputError(f"{what} too large for a page: {total:,} parameters, and the limit is {MOST_PARAMETERS:,}")
