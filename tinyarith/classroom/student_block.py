"""A user's block, fitted into the model in the place of model/block.py."""

import ast
import functools
import inspect
import re
from dataclasses import replace
from typing import Any

import numpy as np

from tinyarith.classroom.exercises import plain_block
from tinyarith.classroom.exercises.bound_ops import BlockOps, Cache
from tinyarith.classroom.exercises.catalogue import BLOCK
from tinyarith.classroom.exercises.topic import Function
from tinyarith.errors import InputError
from tinyarith.model.block import Span
from tinyarith.model.calls import of_block
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, initial_weights, shapes_of_block
from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.user_code import attempt

_TRIED_LENGTH = 12


class StudentBlock:
    """A student's block works out every position, and those that are not wanted are dropped afterwards."""

    def __init__(self, forward: Function | None, backward: Function | None) -> None:
        self.run_forward, self.run_backward = forward or plain_block.forward, backward or plain_block.backward
        self.suits_kv_cache = functools.cache(self._suits_kv_cache)
        self.settings = functools.cache(self._settings)
        self.namespace = getattr(inspect.unwrap(forward or self.run_backward), "__globals__", {})
        self.file = self.namespace.get("__file__", "your block")

    def _settings(self, text: str) -> dict[str, Any]:
        """The file's SETTINGS, with the values that --block-settings gives."""
        settings = dict(self.namespace.get("SETTINGS", {}))
        for pair in filter(str.strip, text.split(",")):
            name, _, value = map(str.strip, pair.partition("="))
            if name not in settings:
                raise InputError(f"--block-settings {name}: the SETTINGS of {self.file} are {list(settings)}")
            kind = type(settings[name])
            try:
                given = value if kind is str else ast.literal_eval(value)
            except (ValueError, SyntaxError):
                given = None
            if type(given) is not kind and (type(given), kind) != (int, float):
                raise InputError(f"--block-settings {name} takes a value such as {settings[name]}, not {value!r}")
            settings[name] = kind(given)
        return settings

    def first_weights(self, config: ModelConfig, ours: Weights, rng: np.random.Generator) -> Weights:
        """One block's weights: ours, or what the file's `first_weights` makes of them."""
        settings, function = self.settings(config.block_settings), self.namespace.get("first_weights")
        w = attempt(self.file, "first_weights", lambda: function(ours, settings, rng)) if function else ours
        if not isinstance(w, dict):
            raise InputError(f"{self.file}: first_weights must return a dict of arrays")
        for name, x in w.items():
            if not (
                re.fullmatch(r"\w+(\.\w+)*", str(name), re.ASCII) and isinstance(x, np.ndarray) and x.ndim and x.size
            ):
                raise InputError(f"{self.file}: the weight {name!r} needs a name like mlp.up, and at least one axis")
        return {name: x.astype(np.float32, "C") for name, x in w.items()}

    def shapes(self, config: ModelConfig) -> dict[str, list[int]] | None:
        """The shapes of its weights, unless they are those of ours."""
        plain, rng = replace(config, layers=1, block_shapes=None), np.random.default_rng(0)
        w = self.first_weights(plain, of_block(initial_weights(plain, rng), 0), rng)
        same = {name: x.shape for name, x in w.items()} == shapes_of_block(plain)
        return None if same else {name: list(x.shape) for name, x in w.items()}

    def forward(
        self, ops: OpTable, config: ModelConfig, w: Weights, x: Array, span: Span, cache: Cache | None = None
    ) -> tuple[Array, Any]:
        if config.lora or config.rms_eps:
            raise InputError(f"{self.file} cannot run a model with LoRA, or one from Hugging Face: leave the block out")
        decoding = cache is not None
        if cache is not None and not self.suits_kv_cache(config):  # so its inputs are kept, and all read again
            x = ops.store(cache.room("x", x), x, span.past)
            span, cache = span._replace(first=span.past + span.first, past=0), None
        bound, dropped = BlockOps(ops, config, w, span, cache, self.settings(config.block_settings)), None
        y, saved = BLOCK.split(self.run_forward(bound, bound.weights, x))
        if span.dropout and not bound.dropout_calls:
            raise InputError(f"--dropout would do nothing, since {self.file} never calls ops.dropout")
        needs_ours = saved is None or (self.run_backward is plain_block.backward and not BLOCK.is_like_ours(saved))
        if needs_ours and not decoding:
            saved = plain_block.forward(bound, bound.weights, x)[1]
        y = array_module(x).asarray(y, x.dtype)
        if span.first:
            y, dropped = ops["tail"].tail.forward(y, span.first)
        return y, (bound, w, saved, dropped)

    def backward(self, ops: OpTable, dy: Array, kept: Any) -> tuple[Array, Weights]:
        bound, w, saved, dropped = kept
        bound.turn_back(ops)
        if dropped:
            dy = ops["tail"].tail.backward(dy, dropped)
        dx, grads = self.run_backward(bound, dy, saved)
        grads = {**grads, **bound.grads}
        # An experiment may leave a weight unused, and then its gradient is zero. The mask has none at all.
        xp, learned = array_module(dy), Weights()
        for name in (name for name in w if not name.endswith(".mask")):
            if (shape := np.shape(grad := grads.get(name, 0))) not in ((), w[name].shape):
                raise InputError(f"{self.file}: the gradient of {name} has the shape {shape}, not {w[name].shape}")
            learned[name] = xp.asarray(0 * w[name] + grad, dy.dtype)
        return xp.asarray(dx, dy.dtype), learned

    @np.errstate(all="ignore")
    def _suits_kv_cache(self, config: ModelConfig) -> bool:
        """Whether one token at a time gives what the whole text does. It cannot if tokens mix outside attention."""
        config, rng = replace(config, positions="none"), np.random.default_rng(0)
        w = {name: rng.standard_normal(shape) / shape[0] ** 0.5 for name, shape in shapes_of_block(config).items()}
        x, cache = rng.standard_normal((2, _TRIED_LENGTH, config.width)), Cache(None, 2, _TRIED_LENGTH)

        def run(x: Array, past: int, cache: Cache | None) -> Array:
            bound = BlockOps(REFERENCE, config, w, Span(past=past), cache, self.settings(config.block_settings))
            return BLOCK.split(self.run_forward(bound, bound.weights, x))[0]

        one_by_one = np.concatenate([run(x[:, t : t + 1].copy(), t, cache) for t in range(_TRIED_LENGTH)], 1)
        return np.allclose(one_by_one, run(x, 0, None), atol=1e-5)
