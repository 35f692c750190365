"""A table that passes every call on to another table, and keeps a record of what went through."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from types import SimpleNamespace
from typing import Any

from tinyarith.ops.table import OPS, OpTable


@dataclass(frozen=True, eq=False)
class Call:
    name: str  # such as blocks.0.attn
    op: str  # its field in the table
    direction: str  # forward or backward
    function: Callable[..., Any]
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    saved: Any = None
    own: Any = None  # the op itself, if a user's block brought it

    @property
    def readable(self) -> Any:
        """The op that declares this call, with its SPEC."""
        return self.own or OPS[self.op]


@dataclass(frozen=True)
class Traced(OpTable):
    inner: OpTable = field(default_factory=OpTable)
    calls: list[Call] = field(default_factory=list)
    label: str = ""

    def __getitem__(self, label: str) -> "Traced":
        return traced(self.inner[label], self.calls, joined(self.label, label))

    def up_to(self, length: int) -> "Traced":
        return traced(self.inner.up_to(length), self.calls, self.label)

    def load(self, weights: dict[str, Any]) -> dict[str, Any]:
        return self.inner.load(weights)


def traced(ops: OpTable, calls: list[Call], label: str = "") -> Traced:
    def recording(name: str, op: Any, own: Any = None) -> SimpleNamespace:
        def forward(*inputs: Any) -> tuple[Any, Any]:
            y, saved = op.forward(*inputs)
            calls.append(Call(label, name, "forward", op.forward, inputs, as_tuple(y), saved, own))
            return y, saved

        def backward(dy: Any, saved: Any) -> Any:
            grads = op.backward(dy, saved)
            calls.append(Call(label, name, "backward", op.backward, (dy,), as_tuple(grads), saved, own))
            return grads

        return SimpleNamespace(forward=forward, backward=backward)

    def add(stream: Any, branch: Any) -> Any:
        total = ops.add(stream, branch)
        direction = calls[-1].direction if calls else "forward"  # the same sum serves both passes
        calls.append(Call(label, "add", direction, ops.add, (stream, branch), (total,)))
        return total

    recorders: dict[str, Any] = {name: recording(name, getattr(ops, name)) for name in OPS}
    recorders |= dict(add=add, own=lambda op: recording(op.SPEC.name, ops.own(op), op))
    return Traced(**entries(ops) | recorders, inner=ops, calls=calls, label=label)


def entries(ops: OpTable) -> dict[str, Any]:
    return {each.name: getattr(ops, each.name) for each in fields(OpTable)}


def joined(outer: str, label: str) -> str:
    return f"{outer}.{label}" if outer else label


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple) else (result,)
