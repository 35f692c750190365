"""The arithmetic behind one number, written out so that a calculator can check it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinyarith.classroom.auditing.cells import Cell
from tinyarith.classroom.auditing.constants import constants_of
from tinyarith.classroom.auditing.notation import Case, parse
from tinyarith.classroom.auditing.record import TOKEN_AXES, Record
from tinyarith.classroom.auditing.rules import RULES
from tinyarith.classroom.auditing.worksheet import Step, Worksheet, written

_LINE_WIDTH = 72


class Rounding(NamedTuple):
    """A difference from the op that is past the last digits, yet small enough to be float32's, is explained."""

    least_relative: float = 2e-5
    most_absolute: float = 1e-4
    why: str = "float32 keeps 7 digits of the larger numbers on the way, and so fewer of a small result"


ROUNDING = Rounding()


class Working(NamedTuple):
    lines: list[str]
    value: float  # the result of the arithmetic

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def explain(record: Record, op: str, cell: Cell) -> Working:
    heading, given = _heading(record, cell), written(cell.value)
    if cell.tensor.role == "input":
        return Working([f"{heading} is {given}, an input of {op}"], cell.value)
    if not (steps := steps_to(record, op, cell)):
        kind = record.rows_of(op)[0].op
        return Working([f"{heading} is {given}. {kind} has no worked arithmetic: see its formula"], cell.value)
    lines = [line for step in steps for line in _lines(step, last=step is steps[-1])]
    ending = f"= {written(steps[-1].value)}      (the op gave {given})"
    lines.append(ending)
    is_ours = not any(row.is_a_students for row in record.rows_of(op))
    if (
        is_ours
        and ROUNDING.least_relative * abs(cell.value) < abs(steps[-1].value - cell.value) < ROUNDING.most_absolute
    ):
        lines.append(f"They differ because {ROUNDING.why}.")
    return Working([heading, *(f"  {line}" for line in lines)], steps[-1].value)


def rules_of(kind: str) -> dict[str, list[Case]]:
    return parse(RULES.get(kind, ""))


def steps_to(record: Record, op: str, cell: Cell) -> list[Step]:
    rules = rules_of(record.rows_of(op)[0].op)
    if cell.tensor.part not in rules:
        return []
    arrays = {name: tensor.values for name, tensor in record.tensors_of(op).items()}
    constants = constants_of(record, op, cell.tensor.weight)
    with np.errstate(all="ignore"):
        return Worksheet(rules, arrays, constants, cell.at).work_out(cell.tensor.part)


def _heading(record: Record, cell: Cell) -> str:
    parts = []
    for axis, index, size in zip(cell.tensor.axes, cell.at, cell.tensor.values.shape, strict=True):
        if axis in (*TOKEN_AXES, "V"):
            token = record.labels(axis, size, cell.focus.get("B", 0))[index]
            parts.append(f"{axis}={index} is the token {token}")
    return f"{cell}" + (f"   ({', '.join(parts)})" if parts else "")


def _lines(step: Step, last: bool) -> Iterator[str]:
    yield f"{step.name} = {step.formula}" + (f"      ({step.note})" if step.note else "")
    width = max(map(len, step.terms), default=0)
    count = max(1, _LINE_WIDTH // (width + 3))
    for start in range(0, len(step.terms), count):
        line = " + ".join(term.ljust(width) for term in step.terms[start : start + count])
        yield f"  {'+' if start else '='} {line.rstrip()}"
    value = written(step.value)
    results = [step.numbers] * (step.numbers not in (step.formula, value)) + [value] * (not last)
    if results:
        yield f"  {'so ' + step.name + ' ' if step.terms else ''}= {' = '.join(results)}"
