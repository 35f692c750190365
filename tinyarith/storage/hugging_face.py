"""Reading a folder that Hugging Face's transformers saved. No code in it is ever run."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, count_parameters
from tinyarith.ops.arrays import Array
from tinyarith.storage import llama
from tinyarith.storage.llama_settings import check_keys
from tinyarith.text_files import read_text
from tinyarith.training.footprint import physical_memory

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
BYTES_PER_WEIGHT = 6  # as float32, beside the file's own 16 bits
_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


def read_folder(folder: Path) -> tuple[ModelConfig, Weights, list[int]]:
    """The shape of the model, its weights, and the tokens that end a text."""
    settings = read_json(folder / "config.json")
    try:
        config = llama.config_from(settings)
    except InputError as error:
        raise InputError(f"{folder / 'config.json'}: {error}") from None
    end_tokens = _end_tokens(folder, settings)
    if (needed := BYTES_PER_WEIGHT * count_parameters(config)) > (memory := physical_memory()):
        raise InputError(f"{folder} needs {needed // 10**9:,} GB of memory, and this machine has {memory / 1e9:.1f} GB")
    tensors = {name: tensor for path in weight_files(folder) for name, tensor in _read_tensors(path).items()}
    try:
        if config.layers > len(tensors):
            raise InputError(f"it has {len(tensors)} tensors, which is too few for {config.layers:,} layers")
        weights = llama.from_llama(config, tensors)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    return config, weights, end_tokens


def _end_tokens(folder: Path, settings: dict[str, Any]) -> list[int]:
    """As in transformers, config.json says where to stop only if there is no generation_config.json."""
    if (path := folder / "generation_config.json").exists():
        settings = read_json(path)
        try:
            check_keys(settings, {"eos_token_id"})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    end = settings.get("eos_token_id")
    tokens = end if isinstance(end, list) else [] if end is None else [end]
    if any(type(token) is not int for token in tokens):
        raise InputError(f"{folder}: eos_token_id must be a token's number or a list of them, not {end!r}")
    return tokens


def read_tokenizer(folder: Path) -> Any:
    text, parser = read_text(folder / "tokenizer.json"), tokenizer_class()
    try:
        return ready_to_encode(parser.from_str(text))
    except Exception as error:  # the library has no class of its own
        raise InputError(f"{folder / 'tokenizer.json'} cannot be read as a tokenizer ({error})") from None


def tokenizer_class() -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise InputError('reading a tokenizer needs an extra: pip install "tinyarith[tokenizers]"') from None
    return Tokenizer


def ready_to_encode(tokenizer: Any) -> Any:
    """Turn off padding and truncation. This works with tokenizers 1.0, and the 0.x that transformers needs."""
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error})") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} does not hold a JSON object")
    return document


def weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).exists() or not (folder / INDEX).exists():
        return [folder / WEIGHTS]
    shards = read_json(folder / INDEX).get("weight_map")
    if not isinstance(shards, dict) or not all(isinstance(x, str) and Path(x).name == x for x in shards.values()):
        raise InputError(f"{folder / INDEX} needs a weight_map that names files in its own folder")
    return [folder / name for name in sorted(set(shards.values()))]


def _read_tensors(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise InputError(f"there is no file {path}: weights are read only from safetensors files")
    try:
        stored = safetensors.deserialize(path.read_bytes())  # as bytes, since NumPy has no bfloat16
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path} is cut short, damaged or not a safetensors file ({error})") from None
    tensors = {}
    while stored:
        name, tensor = stored.pop()
        if tensor["dtype"] not in _TYPES:
            raise InputError(f"{path} holds {name} as {tensor['dtype']}, and only {', '.join(_TYPES)} can be read")
        values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
        if tensor["dtype"] == "BF16":  # which is the upper half of a float32
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        if not np.isfinite(values).all():
            raise InputError(f"{path} holds numbers in {name} that are not finite")
        tensors[name] = values.astype(np.float32, copy=False)
    return tensors
