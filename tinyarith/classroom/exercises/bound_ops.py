"""What a student's block and decoding loop are handed: the real ops and the real model, with their settings bound."""

from collections import Counter
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tinyarith.model import transformer
from tinyarith.model.block import Span, attention_op, mask
from tinyarith.model.calls import numbered
from tinyarith.model.config import ACTIVATIONS, NORMS, ModelConfig
from tinyarith.model.decoding import new_caches
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.attention import alibi_slopes
from tinyarith.ops.table import OPS, OpTable


class Cache:
    """Of one block: room for the keys and values of each of its attention calls, by label."""

    def __init__(self, weight: Array | None, rows: int, length: int) -> None:
        self.length, self.rooms = length, dict[str, Array]()

    def room(self, label: str, x: Array) -> Array:
        if label not in self.rooms:
            self.rooms[label] = array_module(x).zeros((x.shape[0], self.length, x.shape[2]), x.dtype)
        return self.rooms[label]


class Kept(NamedTuple):
    """What a bound op saves."""

    op: str
    label: str
    saved: Any
    own: Any = None  # the op itself, if the block brought it
    before: tuple["Kept", ...] = ()  # the ops in front of an attention: the repeating of keys and values, and RoPE


class BlockOps:
    """The `ops` of a student's block. Each call gets the label that it would have in our block, for the audit.

    `layer_norm`, `gelu` and `attention` stand for the model's norm, activation and attention, whichever those are.
    """

    def __init__(
        self,
        ops: OpTable,
        config: ModelConfig,
        w: Weights,
        span: Span,
        cache: Cache | None = None,
        settings: Any = None,
    ) -> None:
        self.settings, self.training = settings or {}, span.seeds is not None
        self._ops, self._config, self._span, self._cache = ops, config, span, cache
        # RMSNorm has no bias, so a block that passes one is handed zeros.
        gains = [name for name in w if name.endswith("norm.gain")]
        self.weights = {name.replace(".gain", ".bias"): 0 * w[name] for name in gains} | w
        self.grads = Weights()  # of the weights that a block does not pass itself: the bias of grid or local attention
        self._uses: Counter[tuple[str, str]] = Counter()
        self._branch, self._direction = "attn", "forward"
        norm, activation = NORMS[config.norm].SPEC.name, config.mlp
        self.layer_norm = self._pair("layer_norm", norm, self._normalise)
        self.linear = self._pair("linear", "linear", lambda x, weight: self._weighted("linear", x, weight))
        self.gelu = self._pair("gelu", activation, lambda x: self._forward(activation, activation, x))
        self.attention = self._pair("attention", attention_op(config).SPEC.name, self._attend)
        self.dropout = self._pair("dropout", "dropout", self._drop)
        self.dropout_calls = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        """Its numbers follow from the seed, the step and the block's place, so a resumed run draws the same ones."""
        if self._span.seeds is None:
            raise ValueError("ops.rng is only for training, so that answers repeat: ask ops.training first")
        return np.random.default_rng([self._span.depth, *self._ops.to_host(self._span.seeds)])

    def own(self, op: Any) -> SimpleNamespace:
        """An op that the block brings with it: a class with `SPEC`, `forward` and `backward`."""
        if (name := op.SPEC.name) in (*OPS, "add") or list(op.SPEC.outputs) != ["y"]:
            raise ValueError(f"the op {name} needs a name that none of ours has, and one output, y")
        return self._pair(name, name, lambda *inputs: self._forward(name, name, *inputs, own=op))

    def __repr__(self) -> str:
        return f"the ops, for {self._config.heads} head(s)"

    def turn_back(self, ops: OpTable) -> None:
        """From here on, calls go to the table of the backward pass."""
        self._ops, self.grads = ops, {}

    def add(self, stream: Array, branch: Array) -> Array:
        return self._ops[self._unique(f"{self._branch}_sum")].add(stream, branch)

    def _pair(self, name: str, op: str, forward: Any) -> SimpleNamespace:
        def backward(dy: Array, saved: Kept) -> Any:
            if not isinstance(saved, Kept) or saved.op != op:
                raise TypeError(f"ops.{name}.backward needs what ops.{name}.forward saved")
            return self._backward(dy, saved) if saved.label else dy

        return SimpleNamespace(forward=forward, backward=backward)

    def _drop(self, x: Array) -> tuple[Array, Kept]:
        span, self.dropout_calls = self._span._replace(first=0), self.dropout_calls + 1
        if not span.dropout:
            return x, Kept("dropout", "", None)
        kept = mask(self._ops, x, span, self.dropout_calls - 1)
        return self._forward("dropout", f"{self._branch}_drop", x, kept, span.dropout)

    def _normalise(self, x: Array, gain: Array, bias: Array) -> tuple[Array, Kept]:
        spec = NORMS[self._config.norm].SPEC
        return self._weighted(spec.name, x, *(gain, bias)[: len(spec.weights)])

    def _weighted(self, op: str, x: Array, *weights: Array) -> tuple[Array, Kept]:
        name = next((name for name, weight in self.weights.items() if weight is weights[0]), op)
        return self._forward(op, name.removesuffix(".gain"), x, *weights)

    def _attend(self, qkv: Array) -> tuple[Array, Kept]:
        config, span, before = self._config, self._span, []
        if config.is_grouped:
            qkv, kept = self._forward("repeat_kv", "repeat_kv", qkv, config.heads, config.kv_heads)
            before.append(kept)
        if config.uses("rope"):
            qkv, kept = self._forward("rope", "rope", qkv, config.heads, span.start, config.rope_base)
            before.append(kept)
        if self._cache is not None:
            qkv = self._ops.store(self._cache.room(self._unique("cache"), qkv), qkv, span.past)
        if config.on_paper:
            spec = attention_op(config).SPEC
            tables = (self.weights[f"attn.{name}"] for name in spec.weights)
            y, kept = self._forward(spec.name, "attn", qkv, *tables, span.squares, span.past)
        else:
            slopes = alibi_slopes(config.heads) if config.uses("alibi") else None
            y, kept = self._forward("attention", "attn", qkv, config.heads, slopes, span.past)
        return y, kept._replace(before=tuple(before))

    def _forward(self, op: str, name: str, *inputs: Any, own: Any = None) -> tuple[Array, Kept]:
        self._note(name, "forward")
        label = self._unique(name)
        y, saved = self._entry(op, label, own).forward(*inputs)
        return y, Kept(op, label, saved, own)

    def _entry(self, op: str, label: str, own: Any) -> Any:
        return self._ops[label].own(own) if own else getattr(self._ops[label], op)

    def _backward(self, dy: Array, kept: Kept) -> Any:
        self._note(kept.label, "backward")
        grads = self._entry(kept.op, kept.label, kept.own).backward(dy, kept.saved)
        if kept.op in ("grid_attention", "local_attention"):
            grads, dbias = grads
            self.grads["attn.bias"] = self.grads.get("attn.bias", 0) + dbias
        for earlier in reversed(kept.before):
            grads = self._backward(grads, earlier)
        return (*grads, 0 * grads[1]) if kept.op == "rms_norm" else grads

    def _note(self, label: str, direction: str) -> None:
        self._direction = direction
        if label.startswith(("attn", "mlp", *ACTIVATIONS)):
            self._branch = "attn" if label.startswith("attn") else "mlp"

    def _unique(self, name: str) -> str:
        self._uses[name, self._direction] += 1
        return numbered(name, self._uses[name, self._direction])


class CachedModel:
    """The `model(tokens, past)` of a student's decoding loop. Its cache has room for `length` positions."""

    def __init__(
        self,
        ops: OpTable,
        config: ModelConfig,
        w: Weights,
        rows: int,
        length: int,
        places: Array | None = None,
        shift: int = 0,
    ) -> None:
        self._model, self._places, self._shift = (ops, config, w), places, shift
        self._caches = new_caches(ops, config, w, rows, length)
        self.margins = np.full((rows, length), np.inf, np.float32)  # the best logit's lead at each position read

    def __repr__(self) -> str:
        return "a small model with random weights"

    def __call__(self, tokens: Array, past: int) -> Array:
        tokens, (rows, length) = np.asarray(tokens), self.margins.shape
        if tokens.ndim != 2 or len(tokens) != rows:
            raise ValueError(f"the model takes tokens of shape (B, T) with B = {rows}, not {tokens.shape}")
        here = slice(past, past + tokens.shape[1])
        if here.stop > length:
            raise ValueError(f"{tokens.shape[1]} token(s) after {past} others do not fit a sequence of {length}")
        places = None if self._places is None else self._places[:, here]
        logits, _ = transformer.forward(*self._model, tokens, Span(0, past, self._shift), places, self._caches)
        self.margins[:, here] = self._model[0].pick(logits)[1]
        return logits
