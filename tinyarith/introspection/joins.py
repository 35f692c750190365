"""A table that keeps named values of the forward pass, and adds a loss term's gradients in on the way back.

    the output of a call        its gradient is added to the `dy` that the call's backward is given
    a variable inside an op     its gradient is added to the variable's d-variable, as `probs` has `dprobs`
    a residual sum              its gradient is added to the `dx` of the first op that reads the sum

The last is right because the gradients from all the uses of a value add up, so any one use can carry it.
"""

import difflib
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from tinyarith.errors import InputError
from tinyarith.introspection.taps import tapped
from tinyarith.introspection.traced import Traced, as_tuple, joined
from tinyarith.ops.table import OPS, OpTable

OUR_TABLES = ("fast", "plain")  # their ops compute what the readable ones do, which can stand in for them
VIEWS = ("dq", "dk", "dv")  # parts of attention's result, which are filled in after they are named


class Joins:
    """What one forward and backward pass keeps. Each micro-batch has its own, so threads share nothing."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names
        self.values: dict[str, Any] = {}
        self.dvalues: dict[str, Any] = {}  # each is taken out as it joins
        self.unread: dict[str, Any] = {}  # the sums that no op has read yet
        self.carried: dict[str, list[str]] = {}  # by call: the sums that it was the first to read
        self.followed = _with_parents(names)  # any other call runs on the table as it is
        self.calls: dict[str, str] = {}  # those met so far, each with its op if it was followed

    def check_all_found(self) -> None:
        for name in sorted(self.names - self.values.keys()):
            inside = [f"{call}.{each}" for call, op in self.calls.items() if op in OPS for each in OPS[op].SPEC.inside]
            near = ", ".join(difflib.get_close_matches(name, [*self.calls, *inside], 4, 0))
            raise InputError(f"this model has no value {name!r} for a loss term to read: the nearest are {near}")

    def check_all_joined(self) -> None:
        for name in sorted(self.dvalues):
            raise InputError(f"a loss term's gradient cannot join at {name}: your block's backward does not pass there")

    def join(self, grad: Any, names: list[str]) -> Any:
        for name in names:
            if name in self.dvalues:
                grad = grad + self.dvalues.pop(name)
        return grad


class Joining:
    """It stands in for a table of ops. Several are made in each pass, so it copies none of the table's entries."""

    def __init__(self, inner: OpTable, joins: Joins, call: str = "") -> None:
        self.inner, self.joins, self.call = inner, joins, call

    def __getitem__(self, label: str) -> "Joining | OpTable":
        call, joins, table = joined(self.call, label), self.joins, self.inner[label]
        joins.calls[call] = ""
        return Joining(table, joins, call) if call in joins.followed or joins.unread else table

    def up_to(self, length: int) -> "Joining":
        return Joining(self.inner.up_to(length), self.joins, self.call)

    def __getattr__(self, entry: str) -> Any:
        op = getattr(self.inner, entry)
        return self._joining(op, entry) if entry == "add" or entry in OPS else op

    def own(self, op: Any) -> Any:
        return self._joining(self.inner.own(op), op.SPEC.name)

    def _joining(self, op: Any, entry: str) -> Any:
        joins = self.joins
        joins.calls[self.call] = entry
        outputs, inside = _wanted(joins.names, self.call, entry)
        if entry == "add":  # the backward pass makes the same call for the gradients, and that one is left alone
            return partial(self._add, op, outputs) if outputs and outputs[0] not in joins.values else op
        if inside:
            op = self._opened(op, entry, inside)
        if not (outputs or joins.unread or self.call in joins.carried):
            return op
        return SimpleNamespace(
            forward=partial(self._forward, op, outputs), backward=partial(self._backward, op, outputs)
        )

    def _add(self, add: Any, outputs: list[str], stream: Any, branch: Any) -> Any:
        y = add(stream, branch)
        self.joins.unread |= dict.fromkeys(outputs, y)
        return self._keep(outputs, y)

    def _keep(self, names: list[str], y: Any) -> Any:
        self.joins.values |= {name: y.copy() for name in names}  # a student's block may go on to change it in place
        return y

    def _forward(self, op: Any, outputs: list[str], *inputs: Any) -> tuple[Any, Any]:
        for name in [name for name, total in self.joins.unread.items() if total is inputs[0]]:
            self.joins.carried.setdefault(self.call, []).append(name)
            self.joins.followed |= _with_parents(frozenset([self.call]))
            del self.joins.unread[name]
        y, saved = op.forward(*inputs)
        return self._keep(outputs, y), saved

    def _backward(self, op: Any, outputs: list[str], dy: Any, saved: Any) -> Any:
        dx, *others = as_tuple(op.backward(self.joins.join(dy, outputs), saved))
        dx = self.joins.join(dx, self.joins.carried.get(self.call, []))
        return (dx, *others) if others else dx

    def _opened(self, op: Any, entry: str, inside: tuple[str, ...]) -> Any:
        """The readable op, with its variables tapped. A trace also runs the op as it is, to have a row for it."""
        ours, joins, prefix, is_traced = OPS[entry], self.joins, f"{self.call}.", isinstance(self.inner, Traced)
        table = self.inner.inner if isinstance(self.inner, Traced) else self.inner
        if getattr(table, entry) is not ours and table.name not in OUR_TABLES:
            where = f"{prefix}{inside[0]} lies inside your own or hooked {entry}"
            raise InputError(f"{where}, where a loss term cannot reach: it can read the output, {self.call}")

        def keep(variable: str, value: Any) -> Any:
            joins.values[prefix + variable] = value
            return value

        def forward(*inputs: Any) -> tuple[Any, Any]:
            result = tapped(ours.forward, inside)(keep, *inputs)
            return op.forward(*inputs) if is_traced else result

        def backward(dy: Any, saved: Any) -> Any:
            views: dict[str, Any] = {}

            def join(variable: str, grad: Any) -> Any:
                if variable in VIEWS:
                    return views.setdefault(prefix + variable[1:], grad)
                return joins.join(grad, [prefix + variable[1:]])

            if is_traced:
                op.backward(dy, saved)
            grads = tapped(ours.backward, tuple(f"d{name}" for name in inside))(join, dy, saved)
            for name, view in views.items():
                last = view[:, :, -joins.values[name].shape[2] :]  # only the last Q positions have a query
                last[...] = joins.join(last, [name])
            return grads

        return SimpleNamespace(forward=forward, backward=backward)


@cache
def _wanted(names: frozenset[str], call: str, op: str) -> tuple[list[str], tuple[str, ...]]:
    """Those of the names that mean this call's output, and the variables inside it that others mean."""
    inside = tuple(each for each in OPS[op].SPEC.inside if f"{call}.{each}" in names) if op in OPS else ()
    for each in inside:
        if f"d{each}" not in OPS[op].SPEC.inside_backward:
            raise InputError(f"a loss term's gradient cannot join at {call}.{each}: {op}'s backward has no d{each}")
    return [name for name in (call, f"{call}.y") if name in names], inside


@cache
def _with_parents(names: frozenset[str]) -> frozenset[str]:
    """blocks.0.attn lies within blocks.0."""
    return frozenset(name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1))
