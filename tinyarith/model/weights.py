"""The model's tensors: their names, their shapes and their first values."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tinyarith.model.config import NORMS, ModelConfig
from tinyarith.ops import grid_attention, local_attention
from tinyarith.ops.arrays import Array

Weights = dict[str, Any]  # tensor name -> an array of the kind that the table of ops takes
Shapes = dict[str, tuple[int, ...]]
INITS = ("fan-in", "normal-0.02")


def shapes_of_block(config: ModelConfig) -> Shapes:
    if config.block_shapes is not None:
        return {name: tuple(shape) for name, shape in config.block_shapes.items()}
    C, kv_width = config.width, (config.kv_heads or config.heads) * config.head_width
    # SwiGLU has two inputs for each hidden unit. With 8C/3 of those, it has about as many weights as GELU's 4C.
    inputs_each, hidden = (2, 8 * math.ceil(C / 3)) if config.mlp == "swiglu" else (1, 4 * C)
    hidden = config.mlp_width or hidden
    found = {
        **_shapes_of_norm(config, "attn_norm"),
        "attn.qkv": (C, C + 2 * kv_width),
        **_shapes_of_attention(config),
        "attn.out": (C, C),
        **_shapes_of_norm(config, "mlp_norm"),
        "mlp.up": (C, inputs_each * hidden),
        "mlp.down": (hidden, C),
    }
    for name in filter(is_matrix, list(found)) if config.lora else ():
        found |= {f"{name}.lora_a": (found[name][0], config.lora), f"{name}.lora_b": (config.lora, found[name][1])}
    return found


def shapes(config: ModelConfig) -> Shapes:
    V, C = config.vocab_size, config.width
    found: Shapes = {"token_embedding": (V, C)}
    if config.uses("learned"):
        found["position_embedding"] = (config.max_length, C)
    if config.uses("place"):
        found["place_embedding"] = (config.places, C)
    if config.on_paper:
        found["field_embedding"] = (config.fields, C)
    for layer in range(config.layers):
        found |= {f"blocks.{layer}.{name}": shape for name, shape in shapes_of_block(config).items()}
    return found | _shapes_of_norm(config, "final_norm") | ({} if config.tie_embeddings else {"head": (C, V)})


def _shapes_of_norm(config: ModelConfig, name: str) -> Shapes:
    return {f"{name}.{weight}": (config.width,) for weight in NORMS[config.norm].SPEC.weights}


def _shapes_of_attention(config: ModelConfig) -> Shapes:
    H, F = config.heads, config.fields
    if config.uses("local"):
        return {"attn.bias": (H, F, F, local_attention.OFFSETS), "attn.mask": (F, F, local_attention.OFFSETS)}
    return {"attn.bias": (H, F, F, grid_attention.OFFSETS)} if config.uses("grid") else {}


def count_parameters(config: ModelConfig) -> int:
    outside, block = shapes(replace(config, layers=0)), shapes_of_block(config)
    return sum(map(math.prod, outside.values())) + config.layers * sum(map(math.prod, block.values()))


def is_matrix(name: str) -> bool:
    """Whether a linear op multiplies by this tensor."""
    return not name.endswith(("embedding", ".gain", ".bias", ".mask"))


def is_adapter(name: str) -> bool:
    return name.endswith((".lora_a", ".lora_b"))


def initial_weights(
    config: ModelConfig, rng: np.random.Generator, init: str = "fan-in", given: Weights | None = None
) -> dict[str, Array]:
    weights: dict[str, Array] = {}
    for name, shape in shapes(config).items():
        if given and name in given:
            weights[name] = given[name]
        elif name.endswith((".gain", ".mask")):
            weights[name] = np.ones(shape, np.float32)
        elif name.endswith((".bias", ".lora_b")):
            weights[name] = np.zeros(shape, np.float32)
        else:
            deviation = 0.02 if init == "normal-0.02" else _fan_in_deviation(config, name, inputs=shape[0])
            weights[name] = deviation * rng.standard_normal(shape, np.float32)
    return weights


def _fan_in_deviation(config: ModelConfig, name: str, inputs: int) -> float:
    if not is_matrix(name):
        return config.width**-0.5 if config.tie_embeddings else 0.5  # a tied table is also the head, so it starts small
    # inputs^-0.5 keeps a product's outputs as large as its inputs.
    # The two matrices that write into the residual stream start at half of that.
    return inputs**-0.5 * (0.5 if name.endswith((".out", ".down")) else 1.0)
