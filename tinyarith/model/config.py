"""The shape of a model."""

from dataclasses import dataclass, field
from functools import cached_property, partial

from tinyarith.errors import InputError
from tinyarith.ops import gelu, layer_norm, linear, lora, rms_norm, swiglu
from tinyarith.util.settings import SIZE, SWITCH, TEXT, check_settings, one_of, setting, whole

POSITION_SCHEMES = ("learned", "sinusoidal", "rope", "alibi", "none", "place")
ALL_SCHEMES = (*POSITION_SCHEMES, "grid", "local")  # these two need a text that is laid out on squared paper
NORMS = {"layer": layer_norm, "rms": rms_norm}
ACTIVATIONS = {"gelu": gelu, "swiglu": swiglu}
PROJECTIONS = {False: linear, True: lora}  # the op that multiplies by a block's matrices, without LoRA and with it
model_setting = partial(setting, "the model")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The choices of which ops a model is made of. A recipe has them too, and so each is a flag."""

    norm: str = model_setting("layer", one_of(NORMS), "the normalisation in front of each branch")
    mlp: str = model_setting("gelu", one_of(ACTIVATIONS), "the MLP's activation function")
    kv_heads: int | None = model_setting(None, SIZE, "key and value heads, each shared by a group of the --heads")
    tie_embeddings: bool = model_setting(False, SWITCH, "use the token embedding as the head too")
    loops: int = model_setting(1, whole(1, 1000), "how many times the blocks are run, with the same weights each time")
    lora: int = model_setting(0, whole(0, 1024), "freeze --init-params, and learn corrections of this rank (0: do not)")
    block_settings: str = model_setting("", TEXT, "with --ops, values for your block's SETTINGS, as experts=4,top=1")
    block_shapes: dict[str, list[int]] | None = field(default=None, hash=False)  # if a user's block has other weights
    # Only a model imported from Hugging Face sets these two.
    mlp_width: int | None = None  # hidden units, in place of the usual number
    rms_eps: float | None = None  # in place of rms_norm.EPS


@dataclass(frozen=True)
class ModelConfig(Architecture):
    vocab_size: int
    max_length: int
    layers: int
    width: int
    heads: int
    positions: str = "learned"
    rope_base: float = 100.0
    places: int = 0  # rows of the place embedding, if the positions include `place`
    fields: int = 0  # how many roles a token can have on squared paper, for `grid` and `local` positions

    def __post_init__(self) -> None:
        check_settings(self)
        for scheme in self.schemes:
            if scheme not in ALL_SCHEMES:
                known = ", ".join(ALL_SCHEMES)
                raise InputError(f"unknown position scheme {scheme!r}: choose from {known}, joined by +")
        if len(set(self.schemes)) < len(self.schemes) or (self.uses("none") and len(self.schemes) > 1):
            raise InputError(f"--positions {self.positions} repeats or contradicts itself")
        if self.width % self.heads:
            raise InputError(f"--width {self.width} is not divisible by --heads {self.heads}")
        if self.kv_heads and self.heads % self.kv_heads:
            raise InputError(f"--heads {self.heads} is not divisible by --kv-heads {self.kv_heads}")
        if self.uses("rope") and self.head_width % 2:
            raise InputError(f"rope rotates pairs, so width / heads must be even, and it is {self.head_width}")
        if self.uses("grid") and (not self.fields or self.uses("place") or self.uses("alibi")):
            raise InputError("--positions grid is only for --task any-length, and cannot be joined to place or alibi")
        if self.uses("local") and (not self.fields or self.depth > 1 or len(self.schemes) > 1):
            raise InputError("--positions local is only for --task proved and method, alone and with --layers 1")
        if self.uses("place") and not self.places:
            raise InputError("--positions place is only for the built-in formats of --task multiply and any-length")

    @cached_property
    def depth(self) -> int:
        return self.layers * self.loops

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @cached_property
    def is_grouped(self) -> bool:
        """Whether it has grouped-query attention."""
        return self.kv_heads not in (None, self.heads)

    @cached_property
    def norm_settings(self) -> tuple[float, ...]:
        """The arguments that the norm's forward takes after its weights."""
        return () if self.rms_eps is None else (self.rms_eps,)

    @cached_property
    def schemes(self) -> list[str]:
        return self.positions.split("+")

    @cached_property
    def on_paper(self) -> bool:
        """Whether its attention needs each token's square on squared paper."""
        return self.uses("grid") or self.uses("local")

    def uses(self, scheme: str) -> bool:
        return scheme in self.schemes
