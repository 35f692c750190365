"""Statements that a study tests. The verdict is worked out from the records, so it cannot go stale."""

import math
import statistics
from dataclasses import dataclass
from typing import Protocol

Values = dict[str, list[float]]  # by row label, a fraction for each seed

AGREES, DIFFERS, UNCLEAR = "Agrees", "Differs", "Cannot tell"
FLOOR = 0.02  # below this a model has not learned the task, and a gap means little
SLIGHT = 0.02  # medians closer than this are no win: another sample of problems could swap them
NEAR = 0.1  # medians further apart than this are no tie, however wide the ranges


class Claim(Protocol):
    @property
    def statement(self) -> str: ...

    @property
    def published(self) -> bool: ...

    @property
    def labels(self) -> tuple[str, ...]: ...

    def judge(self, values: Values) -> tuple[str, str]:
        """A verdict, and why where that is not plain from the figures."""


@dataclass(frozen=True)
class Beats:
    statement: str
    winner: str
    loser: str
    published: bool = True

    @property
    def labels(self) -> tuple[str, ...]:
        return self.winner, self.loser

    def judge(self, values: Values) -> tuple[str, str]:
        winner, loser = values[self.winner], values[self.loser]
        if max(winner + loser) < FLOOR:
            return UNCLEAR, "This model learns neither."
        if overlap(winner, loser):
            return UNCLEAR, "The ranges overlap, which is noise."
        if gap(winner, loser) < SLIGHT:
            return UNCLEAR, "The gap is too slight to trust."
        return AGREES if min(winner) > max(loser) else DIFFERS, ""


@dataclass(frozen=True)
class Ties:
    statement: str
    first: str
    second: str
    published: bool = True

    @property
    def labels(self) -> tuple[str, ...]:
        return self.first, self.second

    def judge(self, values: Values) -> tuple[str, str]:
        first, second = values[self.first], values[self.second]
        if max(first + second) < FLOOR:
            return UNCLEAR, "This model learns neither."
        if not overlap(first, second):
            return DIFFERS, ""
        if gap(first, second) > NEAR:
            return UNCLEAR, "The medians are far apart, but the ranges overlap."
        return AGREES, "The ranges overlap."


@dataclass(frozen=True)
class Within:
    """Percentages."""

    statement: str
    label: str
    low: float = 0
    high: float = 100
    published: bool = True

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,)

    def judge(self, values: Values) -> tuple[str, str]:
        inside = [self.low <= 100 * value <= self.high for value in values[self.label]]
        return (AGREES, "") if all(inside) else (UNCLEAR, "The seeds disagree.") if any(inside) else (DIFFERS, "")


def overlap(first: list[float], second: list[float]) -> bool:
    return min(first) <= max(second) and min(second) <= max(first)


def gap(first: list[float], second: list[float]) -> float:
    return abs(statistics.median(first) - statistics.median(second))


def summary(values: list[float]) -> str:
    """The median and range, rounded down as every score is."""
    low, median, high = (
        math.floor(1000 * x + 1e-9) / 10 for x in (min(values), statistics.median(values), max(values))
    )
    return f"{median:g}%" + (f" ({low:g} to {high:g})" if low < high else "")


def sentence(claim: Claim, values: Values) -> str:
    if not all(values.get(label) for label in claim.labels):
        return f"Not run. {claim.statement}"
    verdict, why = claim.judge(values)
    if min(len(values[label]) for label in claim.labels) < 2:
        verdict, why = UNCLEAR, "One seed gives no range."
    if not claim.published:
        verdict = {AGREES: "Yes", DIFFERS: "No"}.get(verdict, verdict)
    ours = " against ".join(f"{summary(values[label])} for {label}" for label in claim.labels)
    opening = f"{verdict}. Published: {claim.statement}" if claim.published else f"{claim.statement} {verdict}."
    return f"{opening} Ours: {ours}. {why}".strip()
