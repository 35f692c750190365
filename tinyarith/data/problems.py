"""Problems, one at a time and as arrays. Their true answers make training text and mark the model's work."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

OPERATORS = ("+", "-", "*", "//", "%")
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO = range(5)
_APPLY = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)


class Problem(NamedTuple):
    a: int
    op: str
    b: int

    def __str__(self) -> str:
        return f"{self.a}{self.op}{self.b}"

    @property
    def answer(self) -> int:
        return _APPLY[OPERATORS.index(self.op)](self.a, self.b)


@dataclass(frozen=True, eq=False)
class Problems:
    """Many problems as three arrays. `op` holds places in OPERATORS."""

    a: Ints
    op: Ints
    b: Ints

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "Problems":
        rows = [(a, OPERATORS.index(op), b) for a, op, b in problems]
        return cls.from_table(np.array(rows, np.int64).reshape(-1, 3))

    @classmethod
    def from_table(cls, table: Ints) -> "Problems":
        return cls(table[:, 0], table[:, 1], table[:, 2])

    def table(self) -> Ints:
        return np.stack([self.a, self.op, self.b], axis=1)

    def __len__(self) -> int:
        return len(self.op)

    def __getitem__(self, rows: slice | Ints) -> "Problems":
        return Problems(self.a[rows], self.op[rows], self.b[rows])

    def __setitem__(self, rows: slice | Ints, other: "Problems") -> None:
        self.a[rows], self.op[rows], self.b[rows] = other.a, other.op, other.b

    def __iter__(self) -> Iterator[Problem]:
        for a, op, b in zip(self.a.tolist(), self.op.tolist(), self.b.tolist(), strict=True):
            yield Problem(a, OPERATORS[op], b)

    def answers(self) -> Ints:
        answers = np.zeros_like(self.a)
        for op, apply in enumerate(_APPLY):
            rows = self.op == op
            answers[rows] = apply(self.a[rows], self.b[rows])
        return answers
