"""The base of a tuned model: a Hugging Face folder. A checkpoint holds only its name, its hash and the adapters."""

import hashlib
import os
from functools import cached_property
from pathlib import Path

from tinyarith.data.text.format import Layout
from tinyarith.errors import InputError
from tinyarith.model.weights import Weights, is_adapter
from tinyarith.storage.hugging_face import read_folder, weight_files
from tinyarith.storage.pretrained_tokenizer import SETTINGS, TEMPLATE, PretrainedTokenizer
from tinyarith.storage.task_paths import note_path, noted_paths
from tinyarith.tasks.own import DEFAULTS
from tinyarith.tasks.own.pretrained import PRETRAINED, PretrainedPairs, with_base
from tinyarith.tasks.own.task import OwnPairs
from tinyarith.training.recipe import Recipe

# Besides the weights, these decide what the model reads and writes.
TEXT_FILES = ("config.json", "generation_config.json", "tokenizer.json", SETTINGS, TEMPLATE, "special_tokens_map.json")


class Base:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its name)
        self.config, self.weights, end_tokens = read_folder(folder)
        self.tokenizer = PretrainedTokenizer(self.folder, self.config.vocab_size, end_tokens)

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.folder)

    @property
    def recipe(self) -> Recipe:
        """That of the model as it is, which has no examples."""
        header = Layout("", 0, 0, 0, 0)._asdict() | {"fingerprint": "", "marker": None}
        settings: dict = DEFAULTS | dict(task="", preset=PRETRAINED, replay_share=0.0)
        empty = Recipe(task_type=OwnPairs, task_settings=dict(task_header=header, task_path=""), **settings)
        return with_base(empty, self)


def base_of(recipe: Recipe) -> Base | None:
    return recipe.data.base if isinstance(recipe.data, PretrainedPairs) else None


def base_weights(recipe: Recipe) -> Weights:
    return base.weights if (base := base_of(recipe)) else {}


def without_base(recipe: Recipe, weights: Weights) -> Weights:
    """The weights that a file stores. The base's place is noted in the user's home folder, as a task's is."""
    if not (base := base_of(recipe)):
        return weights
    if not recipe.lora:
        raise InputError(f"this model is {base.folder}, with no adapters to save: export writes it out whole")
    note_path("base", base.fingerprint, str(base.folder))
    return {name: weight for name, weight in weights.items() if is_adapter(name)}


def with_stored_base(recipe: Recipe, path: Path) -> Recipe:
    """The recipe of the checkpoint at `path`, with its base found again, if it has one."""
    if not isinstance(task := recipe.data, OwnPairs) or "base" not in task.task_header:
        return recipe
    name, fingerprint = Path(str(task.task_header["base"])).name, str(task.task_header.get("base_fingerprint"))
    places = [Path(name), path.parent / name, *map(Path, noted_paths("base", fingerprint))]
    found = [place for place in places if (place / "config.json").is_file()]
    for folder in found:
        if _fingerprint(folder) == fingerprint:
            base = Base(folder)
            base.fingerprint = fingerprint
            return with_base(recipe, base)
    cause = f"the files in {found[0]} are not those that it was tuned on" if found else "that is not at its old place"
    raise InputError(
        f"{path} holds adapters for the Hugging Face folder {name}, and {cause}: "
        "put the original beside it or in the current folder, under that name"
    )


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, [*(folder / name for name in TEXT_FILES), *weight_files(folder)]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
