"""How a step's tensors are joined: which op made an input, and which tensor is the gradient of which."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from tinyarith.classroom.auditing.record import TERM, Record, RecordedOp, Tensor
from tinyarith.training.losses import OF_A_TERM


class Link(NamedTuple):
    op: str
    tensor: str


class Joined(NamedTuple):
    """A gradient that loss terms have added to. The first part is the model's own, and the rest are the terms'."""

    parts: list[Link]
    is_sum: bool  # or else the terms joined inside the op that made the first part, and came through the rest of it


def origins(record: Record) -> dict[Link, Link]:
    """Maps each input that an earlier op made to that op's output."""
    makers: dict[int, Link] = {}
    found = _read_by_terms(record)
    for row in record.rows:
        inputs = [tensor for tensor in row.having("input") if id(tensor.values) in makers]
        found |= {Link(row.name, tensor.name): makers[id(tensor.values)] for tensor in inputs}
        makers |= {id(tensor.values): Link(row.name, tensor.name) for tensor in row.having("output")}
    return found


def _read_by_terms(record: Record) -> dict[Link, Link]:
    """A term is handed copies, so they are known by their names: that of an op, or OP.TENSOR."""
    found = {}
    for term in record.terms:
        for name in term.reads:
            op, tensor = (name, record.rows_of(name)[0].output.name) if name in record.names else name.rsplit(".", 1)
            found[Link(OF_A_TERM + term.name, name.replace(".", "_"))] = Link(op, tensor)
    return found


def joins(record: Record) -> dict[Link, Joined]:
    """Terms add their gradients between the ops, where nothing is recorded. So each sum's parts are found by value."""
    groups: dict[Link, list[Link]] = {}  # for each value that terms read, their gradients for it
    for reader, value in _read_by_terms(record).items():
        groups.setdefault(value, []).append(Link(reader.op, f"d{reader.tensor}"))
    tensors = {Link(row.name, tensor.name): tensor for row in record.rows for tensor in row.tensors}
    made_by, made, found = origins(record), list[Link](), {}
    for row in (row for row in record.rows if groups and row.op != TERM):
        for tensor in row.having("input"):
            if is_gradient(row, tensor) and tensor.axes and (link := Link(row.name, tensor.name)) not in made_by:
                found[link] = _parts(tensor, made, groups, tensors)
        made += [Link(row.name, tensor.name) for tensor in row.having("output") if row.direction == "backward"]
    return {link: joined for link, joined in found.items() if joined}


def _parts(
    total: Tensor, made: list[Link], groups: dict[Link, list[Link]], tensors: dict[Link, Tensor]
) -> Joined | None:
    def alike(links: Iterable[Link]) -> list[Link]:
        return [link for link in links if tensors[link].values.shape == total.values.shape]

    def error(parts: list[Link]) -> float:
        return float(abs(total.values - sum(tensors[part].values for part in parts)).max())

    choices = (each for count in range(3) for each in combinations(alike(groups), count))
    sums = [[own, *(part for value in each for part in groups[value])] for each in choices for own in alike(made[::-1])]
    if sums and error(best := min(sums, key=error)) <= 1e-5 * abs(total.values).max():
        return Joined(best, True)
    inside = [(value.op, parts) for value, parts in groups.items() if tensors[value].role == "inside"]
    return next(
        (Joined([own, *parts], False) for own in alike(made[::-1]) for op, parts in inside if op == own.op), None
    )


def is_gradient(row: RecordedOp, tensor: Tensor) -> bool:
    return row.direction == "backward" or tensor.part in ("grad", "clipped")


def partners(record: Record) -> dict[Link, Link]:
    """Maps each value to its gradient and each gradient to its value, where the step has both."""
    made_by = origins(record) | {link: joined.parts[0] for link, joined in joins(record).items()}
    found = dict[Link, Link]()
    for row in record.rows:
        tensors = record.tensors_of(row.name)
        for tensor in row.tensors:
            if (name := _partner_name(row, tensor)) in tensors:
                found[Link(row.name, tensor.name)] = Link(row.name, name)

    # The sums and the clip have no such pairs of their own. They take those of the ops that feed them.
    for row in (row for row in record.rows if row.op in ("add", "clip")):
        for tensor in row.tensors:
            stand_in = {"y": "branch", "stream": "branch", "dstream": "dbranch"}.get(tensor.name, tensor.name)
            origin = made_by.get(Link(row.name, stand_in.replace("clipped.", "grad.")))
            if origin in found:
                found.setdefault(Link(row.name, tensor.name), found[origin])
    return found


def _partner_name(row: RecordedOp, tensor: Tensor) -> str:
    name = tensor.name
    if row.direction == "update":
        return f"{'weight' if is_gradient(row, tensor) else 'clipped'}.{tensor.weight}" if row.op != "clip" else ""
    if row.op == "add" and name in ("branch", "dbranch"):
        # A branch's result gets the gradient of the sum. dbranch is what comes out of the branch's other end.
        return "dy" if name == "branch" else "stream"
    if row.direction == "backward":
        return name.removeprefix("d")
    return "dscores" if name in ("masked", "learned") else f"d{name}"  # adding to a score leaves its gradient as it is
