"""The shape of a model."""

from dataclasses import dataclass

from tinyarith.errors import InputError

POSITION_SCHEMES = ("learned", "sinusoidal", "rope", "alibi", "none", "place")


@dataclass(frozen=True)
class ModelConfig:
    vocab_size: int
    max_length: int
    layers: int
    width: int
    heads: int
    positions: str = "learned"
    rope_base: float = 100.0
    places: int = 0  # rows of the `place` table

    def __post_init__(self) -> None:
        schemes = self.positions.split("+")
        for scheme in schemes:
            if scheme not in POSITION_SCHEMES:
                known = ", ".join(POSITION_SCHEMES)
                raise InputError(f"unknown position scheme {scheme!r}: choose from {known}, joined by +")
        if len(set(schemes)) < len(schemes) or ("none" in schemes and len(schemes) > 1):
            raise InputError(f"--positions {self.positions} repeats or contradicts itself")
        if self.width % self.heads:
            raise InputError(f"--width {self.width} is not divisible by --heads {self.heads}")
        if self.uses("rope") and self.head_width % 2:
            raise InputError(f"rope turns pairs, so width / heads must be even, and it is {self.head_width}")
        if self.uses("place") and not self.places:
            raise InputError("--positions place is only for the built-in formats of --task multiply")

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    def uses(self, scheme: str) -> bool:
        return scheme in self.positions.split("+")
