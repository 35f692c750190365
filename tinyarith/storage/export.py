"""Exporting a model: its weights, a PyTorch file that runs them, and for a Llama, what transformers reads."""

import inspect
import json
import logging
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import safetensors.numpy

from tinyarith.data.format import Format
from tinyarith.data.scripts import END
from tinyarith.data.text.format import SEPARATOR, TextFormat
from tinyarith.errors import InputError
from tinyarith.model.weights import shapes_of_block
from tinyarith.storage import llama
from tinyarith.storage.checkpoint import Checkpoint
from tinyarith.storage.hugging_face import read_json
from tinyarith.storage.pretrained import TEXT_FILES, Base, base_of
from tinyarith.storage.support import Support, own_code
from tinyarith.tasks.any_length import layout
from tinyarith.tasks.any_length.format import SquaredPaper
from tinyarith.tasks.modadd.task import Residues
from tinyarith.tasks.multiply.format import LongMultiplication
from tinyarith.tasks.user_format import UserFormat
from tinyarith.training.recipe import Recipe
from tinyarith.util.atomic_write import write_whole

WEIGHTS = "weights.safetensors"
ADAPTER = "adapter"  # a folder of its own, or transformers would add it to the merged weights again
IN_PYTORCH = Support(  # what standalone/model.py.in computes
    choices={
        "positions": ("learned", "sinusoidal", "rope", "alibi", "none", "place", "grid"),
        "norm": ("layer", "rms"),
        "mlp": ("gelu", "swiglu"),
    },
    any_value=("rope_base", "kv_heads", "tie_embeddings", "places", "fields"),
    tensors=(
        *("token_embedding", "position_embedding", "place_embedding", "field_embedding", "head"),
        *("attn.qkv", "attn.bias", "attn.out", "mlp.up", "mlp.down"),
        *(f"{norm}_norm.{weight}" for norm in ("attn", "mlp", "final") for weight in ("gain", "bias")),
    ),
)
_FOR_TORCH = {"format": "pt"}
log = logging.getLogger(__name__)


def export(checkpoint: Checkpoint, folder: Path) -> list[str]:
    """Write the export and return the names of its files. If any file cannot be written, all are removed."""
    base, merged = base_of(checkpoint.recipe), checkpoint.merged()
    recipe, config = merged.recipe, merged.recipe.model_config
    _check_is_our_forward(recipe, IN_PYTORCH if base is None else llama.IN_LLAMA)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder: an export overwrites nothing, so name a new one")

    if base:
        contents = _like_its_base(base, merged) | (_adapter(base, checkpoint) if checkpoint.recipe.lora else {})
    else:
        contents = {"model.py": _standalone("model"), "model.json": _json(_description(recipe))}
        if config.uses("place") or config.uses("grid"):
            contents["places.py"] = _places_file(recipe)
        if not llama.not_in_llama(recipe):
            contents |= _for_transformers(merged)

    folder.mkdir(parents=True, exist_ok=True)
    try:
        if not base:
            merged.save(folder / WEIGHTS)
        for name, content in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_whole(folder / name, content)
    except BaseException:
        for name in (WEIGHTS, *contents):
            with suppress(OSError):
                (folder / name).unlink()
        with suppress(OSError):
            (folder / ADAPTER).rmdir()
        raise
    return [*contents] if base else [WEIGHTS, *contents]


def _check_is_our_forward(recipe: Recipe, support: Support) -> None:
    if own := own_code(recipe):
        raise InputError(
            f"this model was trained with your own {', '.join(own)}, which is Python code that an export cannot hold"
        )
    for what in support.lacks(recipe):
        raise InputError(f"this model has {what}, which the exported model.py does not compute")
    if recipe.changed_ops is None and (forwards := [name for name in recipe.own_ops if name.endswith(".forward")]):
        log.warning(f"this model was trained with your {', '.join(forwards)}: the export is right only if ours matches")


def _description(recipe: Recipe) -> dict[str, Any]:
    config, format = recipe.model_config, recipe.data.format
    example = format.prompts(recipe.data.sample()[:1])[0]
    words, between = _spelling(format)
    sizes = ("max_length", "layers", "width", "heads", "rope_base", "norm", "mlp", "tie_embeddings")
    return {name: getattr(config, name) for name in sizes} | {
        "kv_heads": config.kv_heads or config.heads,
        "mlp_width": shapes_of_block(config)["mlp.down"][0],
        "positions": config.schemes,
        "places": config.places,
        "fields": config.fields,
        "format": format.name,
        "vocabulary": words,
        "between_tokens": between,
        "separator": SEPARATOR if isinstance(format, TextFormat) and SEPARATOR in words else "",
        "end": _end_token(format),
        "example": {"prompt": between.join(words[i] for i in example.tokens[0]), "max_tokens": int(example.steps)},
    }


def _spelling(format: Format) -> tuple[list[str], str]:
    """Each token's text, and what stands between two. A token is a character, except that a residue is a numeral."""
    if isinstance(format, Residues):
        return list(map(format.label, format.tokenizer.vocabulary)), " "
    return list(format.tokenizer.vocabulary), ""


def _end_token(format: Format) -> int | None:
    return format.tokenizer.ids[END] if isinstance(format, LongMultiplication | UserFormat) else format.end


def _places_file(recipe: Recipe) -> bytes:
    if isinstance(recipe.data.format, LongMultiplication):
        return _standalone("places_in_products")
    if not isinstance(recipe.data.format, SquaredPaper):
        raise InputError(f"the exported model.py cannot work out the places of --format {recipe.format}")
    # The layout of squared paper is plain Python, so it is copied whole, less its one import from this package.
    source = inspect.getsource(layout).replace("from tinyarith.data.problems import Ints", "Ints = np.ndarray")
    return f"{source}\n\n".encode() + _standalone("places_on_paper")


def _for_transformers(checkpoint: Checkpoint) -> dict[str, bytes]:
    config, format = checkpoint.recipe.model_config, checkpoint.recipe.data.format
    end, (words, between) = _end_token(format), _spelling(format)
    by_character = {"type": "Split", "pattern": {"Regex": r"[\s\S]"}, "behavior": "Isolated", "invert": False}
    tokenizer: dict[str, Any] = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"} if between else by_character,
        # The unknown token is not in the vocabulary, so a character that the model never saw is an error.
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(words)}, "unk_token": "[UNK]"},
        "decoder": None if between else {"type": "Fuse"},  # with none, spaces join the words
    }
    tokenizer_settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        "padding_side": "left",
        "eos_token": None if end is None else words[end],
        # A new token would need new weights. With no end token, the pad is one that no working holds.
        "pad_token": words[end] if end is not None else " " if " " in words else "=",
    }
    generation = {
        "do_sample": False,  # or `pipeline` samples
        "max_new_tokens": format.max_length - format.shortest_prompt,
        "eos_token_id": end,
        "pad_token_id": end,  # it only fills rows that have ended. Another token would be masked out of prompts.
    }
    tensors = llama.to_llama(config, checkpoint.weights)
    return {
        "config.json": _json(llama.settings_of(config) | {"bos_token_id": None, "eos_token_id": end}),
        "generation_config.json": _json(generation),
        "model.safetensors": safetensors.numpy.save(tensors, _FOR_TORCH),
        "tokenizer.json": _json(tokenizer),
        "tokenizer_config.json": _json(tokenizer_settings),
    }


def _like_its_base(base: Base, merged: Checkpoint) -> dict[str, bytes]:
    """The base's own settings and tokenizer. The weights are float32, since 16 bits would round a correction away."""
    copied = {name: (base.folder / name).read_bytes() for name in TEXT_FILES if (base.folder / name).is_file()}
    settings = read_json(base.folder / "config.json")
    settings |= dict.fromkeys(settings.keys() & {"dtype", "torch_dtype"}, "float32")
    tensors = llama.to_llama(merged.recipe.model_config, merged.weights)
    return copied | {"config.json": _json(settings), "model.safetensors": safetensors.numpy.save(tensors, _FOR_TORCH)}


def _adapter(base: Base, tuned: Checkpoint) -> dict[str, bytes]:
    config = tuned.recipe.model_config
    tensors = llama.to_peft(config, tuned.weights)
    return {
        f"{ADAPTER}/adapter_config.json": _json(llama.peft_settings(config, base.folder.name)),
        f"{ADAPTER}/adapter_model.safetensors": safetensors.numpy.save(tensors, _FOR_TORCH),
    }


def _standalone(name: str) -> bytes:
    return (files("tinyarith.storage") / "standalone" / f"{name}.py.in").read_bytes()


def _json(document: dict[str, Any]) -> bytes:
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()
