"""Translating between our model and the Llama of Hugging Face's transformers, which is RMSNorm, SwiGLU and RoPE.

Llama stores a matrix as (outputs, inputs), and keeps apart the matrices that we join. Its RoPE turns columns i and
i + D/2 of a head, where ours turns 2i and 2i + 1. A score is a dot product, so it does not change if a query's columns
and a key's are put in another order together: reordering those weights is all that it takes.
"""

import math
from typing import Any

import numpy as np

from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, is_matrix, shapes, shapes_of_block
from tinyarith.ops import rms_norm
from tinyarith.ops.arrays import Array
from tinyarith.storage.llama_settings import READ, check_keys
from tinyarith.storage.support import Support
from tinyarith.training.recipe import Recipe

# Each tensor of ours, and those of Llama's that lie side by side in it.
OUTSIDE = {"token_embedding": ["model.embed_tokens"], "final_norm.gain": ["model.norm"], "head": ["lm_head"]}
IN_BLOCK = {
    "attn_norm.gain": ["input_layernorm"],
    "attn.qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attn.out": ["self_attn.o_proj"],
    "mlp_norm.gain": ["post_attention_layernorm"],
    "mlp.up": ["mlp.gate_proj", "mlp.up_proj"],
    "mlp.down": ["mlp.down_proj"],
}
IN_LLAMA = Support(
    choices={"norm": ("rms",), "mlp": ("swiglu",), "positions": ("rope",)},
    any_value=("rope_base", "kv_heads", "tie_embeddings", "mlp_width", "rms_eps", "places", "fields"),
    tensors=(*OUTSIDE, *IN_BLOCK),
)
EMBEDDING = "model.embed_tokens.weight"


def not_in_llama(recipe: Recipe) -> str | None:
    """The first thing that keeps this model from being a Llama."""
    return next(IN_LLAMA.lacks(recipe), None)


def settings_of(config: ModelConfig) -> dict[str, Any]:
    """The contents of config.json for a model of this shape."""
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": config.vocab_size,
        "max_position_embeddings": config.max_length,
        "num_hidden_layers": config.layers,
        "hidden_size": config.width,
        "num_attention_heads": config.heads,
        "num_key_value_heads": config.kv_heads or config.heads,
        "intermediate_size": shapes_of_block(config)["mlp.down"][0],
        "hidden_act": "silu",
        "rms_norm_eps": config.rms_eps or rms_norm.EPS,
        "rope_theta": float(config.rope_base),
        "tie_word_embeddings": config.tie_embeddings,
        "torch_dtype": "float32",
    }


def config_from(settings: dict[str, Any]) -> ModelConfig:
    """Read the settings of config.json. A missing one has the default that transformers gives it."""
    if settings.get("model_type") != "llama":
        raise InputError(f"model_type is {settings.get('model_type')!r}, and only 'llama' can be run")
    rope = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
    if not isinstance(rope, dict) or rope.get("rope_type", rope.get("type", "default")) != "default":
        raise InputError(f"it asks for rope scaling, {rope}, which our RoPE does not have")
    check_keys(settings, READ)
    check_keys(rope, {"rope_type", "type", "rope_theta"})
    given = {name: value for name, value in (settings | rope).items() if value is not None}

    def positive(name: str, default: Any = None, kinds: tuple[type, ...] = (int,)) -> Any:
        value = given.get(name, default)
        if type(value) not in kinds or not 0 < value < math.inf:
            raise InputError(f"{name} must be a {'' if float in kinds else 'whole '}number above 0, not {value!r}")
        return value

    width, heads = positive("hidden_size"), positive("num_attention_heads")
    kv_heads, head_width = positive("num_key_value_heads", heads), positive("head_dim", width // heads)
    if head_width * heads != width or head_width % 2:
        raise InputError(f"head_dim is {head_width}, and ours is always even and {width} / {heads}, the width by heads")
    if heads % kv_heads:
        raise InputError(f"num_key_value_heads is {kv_heads}, which does not divide the {heads} heads")
    length, kinds = positive("max_position_embeddings", 2048), given.get("layer_types", [])
    if (window := positive("sliding_window", length)) < length:
        raise InputError(f"sliding_window is {window:,}, and our attention reads all {length:,} positions")
    if not isinstance(kinds, list) or any(kind != "full_attention" for kind in kinds):
        raise InputError(f"layer_types is {kinds!r}, and we can run only 'full_attention'")
    if not isinstance(tied := given.get("tie_word_embeddings", False), bool):
        raise InputError(f"tie_word_embeddings must be true or false, not {tied!r}")
    return ModelConfig(
        positive("vocab_size"),
        length,
        positive("num_hidden_layers"),
        width,
        heads,
        positions="rope",
        rope_base=float(positive("rope_theta", 10_000, (int, float))),
        norm="rms",
        rms_eps=float(positive("rms_norm_eps", 1e-6, (int, float))),
        mlp="swiglu",
        mlp_width=positive("intermediate_size"),
        kv_heads=kv_heads,
        tie_embeddings=tied,
    )


def to_llama(config: ModelConfig, weights: Weights) -> dict[str, Array]:
    tensors = {}
    for name, shape in shapes(config).items():
        weight, start = weights[name].T if is_matrix(name) else weights[name], 0
        for part, (rows, *_) in _parts(config, name, shape).items():
            tensors[part] = np.ascontiguousarray(weight[start : start + rows][_row_order(config, part, rows)])
            start += rows
    return tensors


def to_peft(config: ModelConfig, weights: Weights) -> dict[str, Array]:
    """The adapters, as PEFT stores them. The parts of one of our matrices share its lora_a."""
    tensors = {}
    for name in (name for name in weights if f"{name}.lora_a" in weights):
        lora_a, lora_b, start = weights[f"{name}.lora_a"].T, weights[f"{name}.lora_b"].T, 0
        for part, (rows, _) in _parts(config, name, weights[name].shape).items():
            module = f"base_model.model.{part.removesuffix('.weight')}"
            tensors[f"{module}.lora_A.weight"] = lora_a.copy()
            tensors[f"{module}.lora_B.weight"] = lora_b[start : start + rows][_row_order(config, part, rows)].copy()
            start += rows
    return tensors


def peft_settings(config: ModelConfig, base: str) -> dict[str, Any]:
    """The contents of adapter_config.json. PEFT scales a correction by lora_alpha / r, and ours is not scaled."""
    modules = [part.partition(".")[2] for parts in IN_BLOCK.values() for part in parts if part.endswith("_proj")]
    sizes = {"r": config.lora, "lora_alpha": config.lora, "target_modules": modules}
    return {"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": base} | sizes


def from_llama(config: ModelConfig, tensors: dict[str, Array]) -> Weights:
    """Convert Llama's tensors to ours. This empties `tensors`, so that a large model is never in memory twice."""
    # A tied model may store its one table under either name, or under both.
    head = tensors.pop("lm_head.weight", None) if config.tie_embeddings else None
    if head is not None and not np.array_equal(head, tensors.setdefault(EMBEDDING, head)):
        raise InputError("tie_word_embeddings is set, but lm_head.weight differs from the embedding")
    weights = {}
    for name, shape in shapes(config).items():
        parts = []
        for part, wanted in _parts(config, name, shape).items():
            if part not in tensors or tensors[part].shape != wanted:
                found = f"has shape {tensors[part].shape}" if part in tensors else "is missing"
                raise InputError(f"the tensor {part} {found}, and config.json calls for shape {wanted}")
            parts.append(tensors.pop(part)[np.argsort(_row_order(config, part, wanted[0]))])
        weight = np.concatenate(parts) if len(parts) > 1 else parts[0]
        weights[name] = weight.T if is_matrix(name) else weight
    if unused := [name for name in tensors if not name.endswith("rotary_emb.inv_freq")]:
        raise InputError(f"our ops have no use for the tensor {min(unused)}, so they would compute something else")
    return weights


def _parts(config: ModelConfig, name: str, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """Llama's tensors for one of ours, with their shapes."""
    if name in OUTSIDE:
        parts = OUTSIDE[name]
    else:
        _, layer, short = name.split(".", 2)
        parts = [f"model.layers.{layer}.{part}" for part in IN_BLOCK[short]]
    rows, *others = shape[::-1] if is_matrix(name) else shape
    shared = (rows - config.width) // 2
    sizes = [config.width, shared, shared] if name.endswith("qkv") else [rows // len(parts)] * len(parts)
    return {f"{part}.weight": (size, *others) for part, size in zip(parts, sizes, strict=True)}


def _row_order(config: ModelConfig, part: str, rows: int) -> Array:
    """Row r of Llama's tensor is this row of ours. In a head of Q or K, that is 0, 2, 4, ... and then 1, 3, 5, ..."""
    if part.endswith(("q_proj.weight", "k_proj.weight")):
        return np.arange(rows).reshape(-1, config.head_width // 2, 2).swapaxes(1, 2).ravel()
    return np.arange(rows)
