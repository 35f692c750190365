"""The model's tensors: their names, their shapes and their first values."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tinyarith.model.config import ModelConfig
from tinyarith.ops.arrays import Array

Weights = dict[str, Any]  # tensor name -> an array of the kind that the table of ops takes
INITS = ("fan-in", "normal-0.02")


def block_shapes(C: int) -> dict[str, tuple[int, ...]]:
    return {
        "attn_norm.gain": (C,),
        "attn_norm.bias": (C,),
        "attn.qkv": (C, 3 * C),
        "attn.out": (C, C),
        "mlp_norm.gain": (C,),
        "mlp_norm.bias": (C,),
        "mlp.up": (C, 4 * C),
        "mlp.down": (4 * C, C),
    }


def shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    V, C = config.vocab_size, config.width
    found: dict[str, tuple[int, ...]] = {"token_embedding": (V, C)}
    if config.uses("learned"):
        found["position_embedding"] = (config.max_length, C)
    if config.uses("place"):
        found["place_embedding"] = (config.places, C)
    for layer in range(config.layers):
        found |= {f"blocks.{layer}.{name}": shape for name, shape in block_shapes(C).items()}
    return found | {"final_norm.gain": (C,), "final_norm.bias": (C,), "head": (C, V)}


def count_parameters(config: ModelConfig) -> int:
    outside, block = shapes(replace(config, layers=0)), block_shapes(config.width)
    return sum(map(math.prod, outside.values())) + config.layers * sum(map(math.prod, block.values()))


def is_matrix(name: str) -> bool:
    """Whether a linear op multiplies by this tensor."""
    return not name.endswith(("embedding", ".gain", ".bias"))


def of_block(weights: Weights, layer: int) -> Weights:
    """One block's tensors, under their short names."""
    return {name: weights[f"blocks.{layer}.{name}"] for name in block_shapes(0)}


def initial_weights(config: ModelConfig, rng: np.random.Generator, init: str = "fan-in") -> dict[str, Array]:
    weights: dict[str, Array] = {}
    for name, shape in shapes(config).items():
        if name.endswith(".gain"):
            weights[name] = np.ones(shape, np.float32)
        elif name.endswith(".bias"):
            weights[name] = np.zeros(shape, np.float32)
        else:
            deviation = 0.02 if init == "normal-0.02" else _fan_in_deviation(name, inputs=shape[0])
            weights[name] = deviation * rng.standard_normal(shape, np.float32)
    return weights


def _fan_in_deviation(name: str, inputs: int) -> float:
    if not is_matrix(name):
        return 0.5
    # inputs^-0.5 keeps a product's outputs as large as its inputs. What joins the stream starts smaller.
    return inputs**-0.5 * (0.5 if name.endswith((".out", ".down")) else 1.0)
