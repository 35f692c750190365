"""About how much memory a run needs, so that one that cannot fit is refused before it allocates."""

import ctypes
import os
import sys
from dataclasses import replace

from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import count_parameters
from tinyarith.training.recipe import Recipe

COPIES = 12  # arrays the size of the weights: the weights, two moments and gradients, with their copies while saving
BYTES_PER_TOKEN = 48  # for a batch's ids, masks and losses
BYTES_IN_FLIGHT = 10**9  # of the micro-batches that are worked on at once


def activations_per_token(config: ModelConfig, length: int) -> int:
    """Numbers that a forward pass keeps for the backward pass, with room for the gradients in flight."""
    return (config.depth + 1) * (18 * config.width + config.heads * length)


def fitting_tokens(recipe: Recipe, most: int, room: int = BYTES_IN_FLIGHT // 2) -> int:
    """The tokens of a micro-batch. A model that LoRA tunes may be so large that fewer than `most` fill the room."""
    bytes_each = 4 * activations_per_token(recipe.model_config, recipe.data.format.longest_line)
    return min(most, room // bytes_each + 1) if recipe.lora else most


def count_trained(config: ModelConfig) -> int:
    return count_parameters(config) - (count_parameters(replace(config, lora=0)) if config.lora else 0)


def micro_batch_bytes(recipe: Recipe, micro_batch_tokens: int) -> int:
    """What each micro-batch in flight costs: its activations and its own gradients."""
    config, length = recipe.model_config, recipe.data.format.longest_line
    tokens = min(recipe.batch_size * length, max(micro_batch_tokens, length))
    return 4 * (tokens * activations_per_token(config, length) + count_trained(config))


def check_memory(recipe: Recipe, micro_batch_tokens: int) -> None:
    parameters, trained = count_parameters(recipe.model_config), count_trained(recipe.model_config)
    model = 4 * (COPIES * trained + parameters - trained) + micro_batch_bytes(recipe, micro_batch_tokens)
    batch = BYTES_PER_TOKEN * recipe.batch_size * recipe.data.format.longest_line
    if model + batch > (memory := physical_memory()):
        cause = f"--batch-size {recipe.batch_size:,}" if batch > model else f"a model of {parameters:,} parameters"
        raise InputError(
            f"{cause} needs about {(model + batch) / 1e9:,.1f} GB of memory, and this machine has {memory / 1e9:.1f} GB"
        )


def physical_memory() -> int:
    if sys.platform == "win32":
        kilobytes = ctypes.c_ulonglong(2**50)  # left as it is where Windows cannot tell
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return 1024 * (kilobytes.value or 2**50)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
