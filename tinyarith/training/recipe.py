"""A recipe: every setting of a run. The same recipe on the same machine gives the same weights."""

from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinyarith.data.splits import SPLITS
from tinyarith.data.task import Task
from tinyarith.errors import InputError
from tinyarith.model.config import ALL_SCHEMES, Architecture, ModelConfig, model_setting
from tinyarith.model.weights import INITS, Weights, is_adapter, is_matrix, shapes
from tinyarith.optim.table import OPTIMIZERS
from tinyarith.training.losses import CROSS_ENTROPY, Term
from tinyarith.util.settings import (
    COUNT,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    SIZE,
    SWITCH,
    TEXT,
    Kind,
    check_settings,
    flag,
    one_of,
    setting,
)
from tinyarith.util.shell import command_line, without_folders

data_setting, training_setting = partial(setting, "the data"), partial(setting, "training")
_BETA = Kind(float, lambda x: 0 <= x < 1, "at least 0 and below 1")
_GROUP = Kind(int, lambda x: COUNT.allows(x) and x != 1, "0 for no reward, or 2 or more workings to compare")
_HELD_OUT = Kind(float, lambda x: 0.001 <= x <= 0.9, "from 0.001 to 0.9")


class UpdateRule(NamedTuple):
    optimizer: str
    moments: tuple[str, ...]
    decays: bool


@dataclass(frozen=True, kw_only=True)
class Recipe(Architecture):
    """Each setting is also a flag of `train`, with this help and this check. A task declares further ones."""

    task: str = data_setting(MISSING, TEXT, "what the model learns")
    format: str = data_setting(MISSING, TEXT, "how a problem is written as text: one of the task's, or your FILE.py")
    split: str = data_setting(MISSING, one_of(SPLITS), "how held-out problems are chosen")
    held_out_share: float = data_setting(MISSING, _HELD_OUT, "the fraction that the mirror and ordered splits hold out")
    replay_share: float = data_setting(0.3, FRACTION, "the fraction of a batch that replays hard problems")

    seed: int = model_setting(0, COUNT, "chooses the first weights and the batches, never the split")
    layers: int = model_setting(3, SIZE, "transformer blocks")
    width: int = model_setting(64, SIZE, "the length of each token's vector")
    heads: int = model_setting(4, SIZE, "attention heads")
    positions: str = model_setting("learned+rope", TEXT, f"{', '.join(ALL_SCHEMES)}; join several with +")
    rope_base: float = model_setting(100.0, POSITIVE, "the larger, the slower RoPE's slowest rotation")
    init: str = model_setting("fan-in", one_of(INITS), "the size of the first weights")

    batch_size: int = training_setting(60, SIZE, "problems in a step")
    group_size: int = training_setting(
        0, _GROUP, "learn from reward, on this many workings of each problem (0: do not). --batch-size counts workings"
    )
    max_steps: int = training_setting(6000, SIZE, "steps in the run, the warmup among them")
    warmup_steps: int = training_setting(200, COUNT, "steps over which the rate climbs from 0")
    optimizer: str = training_setting("adamw", one_of(OPTIMIZERS), "the rule that updates the weights")
    learning_rate: float = training_setting(4e-3, POSITIVE, "the peak rate")
    floor_share: float = training_setting(0.005, FRACTION, "the last step's rate, as a fraction of the peak")
    beta1: float = training_setting(0.9, _BETA, "the momentum: how slowly the gradient's average forgets")
    beta2: float = training_setting(0.98, _BETA, "the same for AdamW's average of the squared gradient")
    epsilon: float = training_setting(1e-8, POSITIVE, "added to AdamW's divisor")
    weight_decay: float = training_setting(0.02, NOT_NEGATIVE, "how fast weights shrink, apart from the gradient")
    decay_everything: bool = training_setting(False, SWITCH, "decay every tensor, not only the matrices")
    clip_norm: float = training_setting(1.0, POSITIVE, "a gradient with a larger norm is scaled down to this")
    dropout: float = training_setting(0.0, _BETA, "in training, the chance that each output of a branch is set to 0")
    loss: str = training_setting("", TEXT, "further loss terms: steps, running-sum or your own FILE.py")

    target_accuracy: float | None = training_setting(None, FRACTION, "stop once every operation scores this")
    min_steps: int = training_setting(0, COUNT, "do not stop for --target-accuracy before this step")
    eval_every: int = training_setting(500, COUNT, "steps between evaluations (0: none)")
    eval_samples: int = training_setting(1000, SIZE, "held-out problems in each of them")
    final_exact_n: int = training_setting(20_000, COUNT, "held-out problems in the final score (0: none)")
    save_every: int = training_setting(500, COUNT, "steps between saves (0: only at the end)")

    # Where the run came from.
    preset: str = "quick"
    format_version: int = 1
    format_fingerprint: str = ""  # a hash of the text that a user's format writes
    loss_fingerprint: str = ""  # a hash of the file of a user's loss terms
    ops_fingerprint: str = ""  # the same for the file of a user's block, in a study
    init_params: str | None = None  # the name of the checkpoint that the run started from
    own_ops: tuple[str, ...] = ()  # the exercises that a student's folder supplied
    # Sample outputs of each of the student's forwards that differs from ours. None if they were never compared.
    changed_ops: dict[str, list[float]] | None = field(default=None, hash=False)

    # The fields below are not stored in checkpoints.
    format_file: Any = field(default=None, repr=False, compare=False)  # the file of a user's own format
    loss_file: Any = field(default=None, repr=False, compare=False)  # the same for loss terms: only training needs it
    ops_file: Any = field(default=None, repr=False, compare=False)  # the same for a block, in a study
    task_type: type[Task] = field(repr=False, compare=False)
    task_settings: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    data: Task = field(init=False)  # the task itself: task_type, made with task_settings

    def __post_init__(self) -> None:
        set_field = partial(object.__setattr__, self)  # since the class is frozen
        set_field("own_ops", tuple(self.own_ops))
        set_field("init_params", self.init_params and without_folders(self.init_params))
        if self.changed_ops is not None:
            set_field("changed_ops", {name: list(map(float, numbers)) for name, numbers in self.changed_ops.items()})
        check_settings(self)
        given: dict[str, Any] = vars(self) | self.task_settings | {"format_name": self.format}
        set_field("data", self.task_type(**{x.name: given[x.name] for x in fields(self.task_type) if x.name in given}))
        if self.replay_share and not hasattr(self.data, "neighbours"):
            raise InputError(f"--task {self.task} replays no problems, so it cannot go with --replay-share")
        if self.target_accuracy is not None and not self.eval_every:
            raise InputError("--target-accuracy is checked at evaluations, and --eval-every 0 turns them off")
        format = self.data.format
        if self.format_version != format.version:
            raise InputError(f"version {self.format_version} of format {self.format} needs a newer tinyarith")
        fingerprint = getattr(format, "fingerprint", "")
        if self.format_fingerprint not in ("", fingerprint):
            raise InputError(f"{format.name} does not write the text that this model was trained on")
        set_field("format_fingerprint", fingerprint)
        _ = self.model_config  # making it checks the model's shape

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A setting of the task reads like any other: `recipe.digits`."""
            if "data" in vars(self) and name in (settings := self.settings()):
                return settings[name]
            raise AttributeError(f"this recipe has no setting {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes the task again, rather than being sent its tables."""
        return partial(Recipe, **{each.name: getattr(self, each.name) for each in fields(self) if each.init}), ()

    def settings(self) -> dict[str, Any]:
        """The recipe's settings and its task's in one flat dict, as a checkpoint stores them."""
        stored = {x.name: getattr(owner, x.name) for owner in (self, self.data) for x in fields(owner) if x.compare}
        unstored = ("data", "format_name", *(each.name for each in fields(self.data) if not each.compare))
        return {name: value for name, value in (self.task_settings | stored).items() if name not in unstored}

    def with_task_settings(self, **settings: Any) -> "Recipe":
        return replace(self, task_settings=self.task_settings | settings)

    def resumed_with(self, settings: dict[str, Any]) -> "Recipe":
        """A resumed run may change only what has no effect on its weights."""
        if settings.get("init_params"):
            settings = settings | {"init_params": without_folders(settings["init_params"])}
        free = {"save_every", "final_exact_n"}
        if self.target_accuracy is None:
            free |= {"eval_every", "eval_samples"}
        for name, value in settings.items():
            if name not in free and value != (has := self.settings().get(name)):
                raise InputError(f"{flag(name)} {value} contradicts the run being resumed, which has {has}")
        return replace(self, **{name: settings[name] for name in free & settings.keys()})

    @cached_property
    def model_config(self) -> ModelConfig:
        format, shape = self.data.format, {name: getattr(self, name) for name in MODEL_SHAPE}
        return ModelConfig(
            len(format.tokenizer), format.max_length, places=format.places, fields=format.fields, **shape
        )

    @cached_property
    def frozen(self) -> set[str]:
        """The weights that LoRA leaves as they are."""
        return {name for name in shapes(self.model_config) if not is_adapter(name)} if self.lora else set()

    @cached_property
    def update_rules(self) -> dict[str, UpdateRule]:
        """How each tensor is updated, by the tensor's name. A mask or a frozen weight has no rule."""
        rules, own = {}, shapes(self.model_config)
        learned = [name for name in own if not name.endswith(".mask") and name not in self.frozen]
        for tensor in [*learned, *self.term_weights]:
            like = tensor if len(own.get(tensor, ())) == 2 else "head"  # Muon takes only a block's matrices
            optimizer = self.optimizer if OPTIMIZERS[self.optimizer].SPEC.takes(like) else "adamw"
            rules[tensor] = UpdateRule(optimizer, OPTIMIZERS[optimizer].SPEC.moments, self.decays(tensor))
        return rules

    @cached_property
    def further_terms(self) -> tuple[Term, ...]:
        return (*self.data.loss_terms, *(self.loss_file.terms(self) if self.loss_file else ()))

    @cached_property
    def loss_terms(self) -> tuple[Term, ...]:
        if self.loss and not self.loss_file:
            raise InputError(f"this run has loss terms of your own: pass {command_line('--loss', self.loss)} again")
        terms = (CROSS_ENTROPY, *self.further_terms)
        if len({term.name for term in terms}) < len(terms):
            raise InputError(f"each loss term needs a name of its own: {', '.join(term.name for term in terms)}")
        return terms

    @cached_property
    def term_weights(self) -> Weights:
        """The terms' first weights. They have a generator of their own, so the model's do not depend on them."""
        rng = np.random.default_rng([self.seed, 0, 2])
        each = ((term.prefix, term.first_weights(self.model_config, rng)) for term in self.further_terms)
        return {prefix + name: x.astype(np.float32, "C") for prefix, own in each for name, x in own.items()}

    def decays(self, tensor_name: str) -> bool:
        return self.decay_everything or is_matrix(tensor_name)


MODEL_SHAPE = [each.name for each in fields(ModelConfig) if each.name in Recipe.__dataclass_fields__]
