"""A recipe: every setting of a run. The same recipe on the same machine gives the same weights."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property

from tinyarith.data.five_ops import FORMATS, FiveOps
from tinyarith.data.operands import OPERAND_DRAWS
from tinyarith.data.problems import OPERATORS
from tinyarith.data.splits import SPLITS
from tinyarith.data.task import Task
from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import INITS, is_matrix
from tinyarith.training import adamw, schedule


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the `quick` preset."""

    preset: str = "quick"
    seed: int = 0

    task: str = "five-ops"
    format: str = "worked"
    format_version: int = 1
    split: str = "mirror"
    held_out_share: float = 0.02
    op_probs: tuple[float, ...] = (8, 8, 20, 12, 12)
    operands: str = "varied"
    edge_case_prob: float = 0.0
    replay_share: float = 0.3

    layers: int = 3
    width: int = 64
    heads: int = 4
    positions: str = "learned+rope"
    rope_base: float = 100.0
    init: str = "fan-in"
    init_params: str | None = None  # the name of the checkpoint that the run started from

    batch_size: int = 60
    max_steps: int = 8000
    warmup_steps: int = 200
    learning_rate: float = 4e-3
    floor_share: float = 0.005  # of the peak rate
    beta1: float = 0.9
    beta2: float = 0.98
    epsilon: float = 1e-8
    weight_decay: float = 0.02
    decay_everything: bool = False  # or only the matrices
    clip_norm: float = 1.0

    min_steps: int = 0
    target_accuracy: float | None = None
    eval_every: int = 500
    eval_samples: int = 500
    final_exact_n: int = 20_000
    save_every: int = 500

    def __post_init__(self) -> None:
        object.__setattr__(self, "op_probs", tuple(self.op_probs))
        _check(self)
        _ = self.model_config  # which checks itself

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        try:
            return cls(**json.loads(text))
        except (TypeError, ValueError) as error:
            raise InputError(f"its recipe cannot be read, and may need a newer tinyarith ({error})") from None

    @cached_property
    def data(self) -> Task:
        format = FORMATS[self.format]
        return FiveOps(format, self.split, self.held_out_share, self.op_probs, self.operands, self.edge_case_prob)

    @cached_property
    def model_config(self) -> ModelConfig:
        format = self.data.format
        shape = (self.layers, self.width, self.heads, self.positions, self.rope_base)
        return ModelConfig(len(format.tokenizer), format.max_length, *shape, format.places)

    def adamw_settings(self, step: int) -> adamw.Settings:
        peak = self.learning_rate
        rate = schedule.learning_rate(step, peak, peak * self.floor_share, self.warmup_steps, self.max_steps)
        return adamw.Settings(step, rate, self.beta1, self.beta2, self.epsilon, self.weight_decay)

    def decays(self, tensor_name: str) -> bool:
        return self.decay_everything or is_matrix(tensor_name)


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


_CHOICES = {"task": ("five-ops",), "format": FORMATS, "split": SPLITS, "operands": OPERAND_DRAWS, "init": INITS}
_AT_LEAST_ONE = ("layers", "width", "heads", "batch_size", "max_steps", "eval_samples")
_NOT_NEGATIVE = ("seed", "warmup_steps", "min_steps", "eval_every", "final_exact_n", "save_every", "weight_decay")
_POSITIVE = ("learning_rate", "epsilon", "clip_norm", "rope_base")
_FRACTIONS = ("edge_case_prob", "replay_share", "floor_share", "target_accuracy")
_RANGES = (
    (_AT_LEAST_ONE, lambda x: x >= 1, "at least 1"),
    (_NOT_NEGATIVE, lambda x: 0 <= x < math.inf, "0 or more"),
    (_POSITIVE, lambda x: 0 < x < math.inf, "a finite number above 0"),
    (_FRACTIONS, lambda x: x is None or 0 <= x <= 1, "a fraction from 0 to 1"),
    (("beta1", "beta2"), lambda x: 0 <= x < 1, "at least 0 and below 1"),
    (("held_out_share",), lambda x: 0.001 <= x <= 0.9, "from 0.001 to 0.9"),
)


def _check(recipe: Recipe) -> None:
    for setting, choices in _CHOICES.items():
        if (value := getattr(recipe, setting)) not in choices:
            raise InputError(f"unknown {flag(setting)} {value!r}: choose from {', '.join(choices)}")
    for settings, allowed, wanted in _RANGES:
        for setting in settings:
            if not allowed(value := getattr(recipe, setting)):
                raise InputError(f"{flag(setting)} must be {wanted}, not {value}")
    probs = recipe.op_probs
    if len(probs) != len(OPERATORS):
        raise InputError(f"--op-probs needs five weights, for {' '.join(OPERATORS)}, and has {len(probs)}")
    if not (all(p >= 0 for p in probs) and 0 < sum(probs) < math.inf):
        raise InputError("--op-probs must be finite, none negative, and not all zero")
    if recipe.format_version != FORMATS[recipe.format].version:
        raise InputError(f"version {recipe.format_version} of the {recipe.format} format needs a newer tinyarith")
