"""A back end: a table of ops, and the way to use it well on one device."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import Sampler
from tinyarith.errors import InputError
from tinyarith.model import decoding, open_decoding
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.optim.table import READABLE, OptimTable
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState, first_weights
from tinyarith.training.trainer import Trainer

Job = TypeVar("Job")
Result = TypeVar("Result")
FEWEST_ROWS = 128  # rows decoded together: with fewer, a wide model spends its time fetching weights
log = logging.getLogger(__name__)


class Backend:
    """This base class runs the readable ops on NumPy, one micro-batch after another."""

    device = "cpu"
    micro_batch_tokens = 1024
    host_tokens = 1024  # tokens of a micro-batch that the host's memory must hold
    decode_numbers = 2**15  # rows decoded together, times the model's width
    own_ops: tuple[str, ...] = ()  # the exercises that a student has supplied

    def __init__(
        self,
        ops: OpTable = REFERENCE,
        optim: OptimTable = READABLE,
        decode: Callable[..., decoding.Decoded] = decoding.decode,
    ) -> None:
        self.ops, self.optim, self.decode = ops, optim, decode
        self.open_decode = open_decoding.decode

    @property
    def options(self) -> dict[str, str]:
        """The flags that choose this back end again."""
        return {"device": self.device, "table": "fast" if self.ops.name == "fast" else "reference"}

    @property
    def description(self) -> str:
        return f"the CPU ({self.ops.name} ops)"

    def describe(self, recipe: Recipe) -> str:
        """What computes a model of this recipe."""
        return self.description

    def sampler(self, recipe: Recipe, hard: HardProblems) -> Sampler:
        return Sampler(recipe, hard)

    def trainer(self, recipe: Recipe, state: TrainState, loss_scale: float | None = None) -> Trainer:
        return Trainer(self.ops, recipe, state, self.micro_batch_tokens, self.optim)

    @property
    def readable(self) -> "Backend":
        """The same ops in their readable form, on the CPU, as hooks and audits need them."""
        return Backend()

    def on_device(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, made fit to work on this device's arrays."""
        return function

    def adopt(self, recipe: Recipe) -> Recipe:
        """The recipe of a new model on this back end, which says what code of the user's it depends on."""
        if recipe.block_settings:
            raise InputError("--block-settings is for a block of your own, so it needs --ops")
        return replace(recipe, own_ops=(), changed_ops=None, block_shapes=None)

    def first_weights(self, recipe: Recipe) -> Weights:
        return first_weights(recipe)

    def changed_ops(self, recipe: Recipe) -> dict[str, list[float]]:
        """A fingerprint of each forward in this model that computes something other than ours."""
        return {}

    def check_computes(self, recipe: Recipe) -> None:
        """Refuse a model that was trained on a forward that this back end does not have."""
        if recipe.changed_ops is None and not self.own_ops:
            if forwards := [name for name in recipe.own_ops if name.endswith(".forward")]:
                log.warning(
                    f"this model was trained with your {', '.join(forwards)}: if it differs from ours, pass --ops"
                )
            return
        found = self.changed_ops(recipe) if recipe.changed_ops else {}
        for name, trained in (recipe.changed_ops or {}).items():
            cause = f"this model was trained with your own {name}, which differs from"
            if not self.own_ops:
                raise InputError(f"{cause} ours: pass its folder or file with --ops, or with ops= in Python")
            if len(found.get(name, ())) != len(trained) or not np.allclose(found[name], trained, rtol=1e-4, atol=1e-4):
                raise InputError(f"{cause} the one that --ops gives: restore its file as it was")

    def inference_ops(self, recipe: Recipe) -> OpTable:
        """The table for work that has no backward pass."""
        return self.ops

    def out_of_memory(self, recipe: Recipe) -> str:
        return "this machine is out of memory: use a smaller model or fewer --threads"

    def decode_rows(self, config: ModelConfig) -> int:
        long_lines = max(1, config.depth * config.max_length // 256)  # long lines fill the KV cache sooner
        return max(1, max(FEWEST_ROWS, self.decode_numbers // config.width) // long_lines)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order of the jobs, whichever thread ran them."""
        return map(work, jobs)

    def is_abandoned(self) -> bool:
        """Whether a job of `map` should give up. Ctrl-C does not reach another thread, so a long job must ask."""
        return False
