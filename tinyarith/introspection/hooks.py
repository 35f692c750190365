"""Hooks: a table that shows named values of the forward pass to a user's functions, which may replace them."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tinyarith.errors import InputError
from tinyarith.introspection.taps import tapped
from tinyarith.introspection.traced import Call, entries, joined
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OPS, OpTable

Hook = Callable[..., Any]
Seen = dict[tuple[str, str], Array]  # by call and variable
OUTPUT = "y"


class Site(NamedTuple):
    """A value that a hook can reach."""

    call: str  # such as blocks.0.attn
    op: str  # such as attention
    variable: str  # such as probs
    axes: list[str]


class Attached(NamedTuple):
    name: str  # as the user gave it
    site: Site
    hook: Hook
    wants_positions: bool

    def apply(self, value: Array, length: int) -> Array:
        given = value.copy()  # a hook may change it in place, and `value` may be part of the KV cache
        options = {"positions": self._positions(value, length)} if self.wants_positions else {}
        result = self.hook(given, **options)
        new = given if result is None else np.asarray(result)
        if new.shape != value.shape or new.dtype.kind not in "biuf":
            found = f"shape {new.shape}" if new.dtype.kind in "biuf" else f"a {type(result).__name__}"
            raise InputError(f"the hook on {self.name} returned {found}, not None or numbers of shape {value.shape}")
        return new.astype(value.dtype)

    def _positions(self, value: Array, length: int) -> Array:
        """Of the first token axis. Whatever part of a sequence an op works on, that part ends at the newest token."""
        count = next(size for axis, size in zip(self.site.axes, value.shape, strict=True) if axis in ("T", "Q"))
        return np.arange(length - count, length)


def sites_of(calls: Iterable[Call]) -> dict[str, Site]:
    """By name: each call's output, as `blocks.0.attn` or `blocks.0.attn.y`, and the variables inside it."""
    sites: dict[str, Site] = {}
    for call in calls:
        variables = {OUTPUT: "B T C"} if call.op == "add" else call.readable.SPEC.outputs | call.readable.SPEC.inside
        own = {name: Site(call.name, call.op, name, axes.split()) for name, axes in variables.items()}
        sites |= {call.name: own[OUTPUT]} | {f"{call.name}.{name}": site for name, site in own.items()}
    return sites


def attach(ops: OpTable, sites: dict[str, Site], hooks: Mapping[str, Hook]) -> list[Attached]:
    if not isinstance(hooks, Mapping):
        raise InputError(f"hooks are a dict from names to functions, and this is a {type(hooks).__name__}")
    attached = []
    for name, hook in hooks.items():
        if name not in sites:
            near = difflib.get_close_matches(str(name), [each for each in sites if not each.endswith(".y")], 4, 0)
            raise InputError(f"this model has no value {name!r} to hook: the nearest are {', '.join(near)}")
        if not callable(hook):
            raise InputError(f"the hook on {name} must be a function, and it is a {type(hook).__name__}")
        site = sites[name]
        if site.variable != OUTPUT and site.op in OPS and getattr(ops, site.op) is not OPS[site.op]:
            raise InputError(f"{name} lies inside your own {site.op}, where a hook cannot reach: hook {site.call}")
        attached.append(Attached(name, site, hook, "positions" in _parameters(hook)))
    return attached


def _parameters(function: Hook) -> Mapping[str, Any]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # as for NumPy's own functions, which have no signature
        return {}


@dataclass(frozen=True)
class Hooked(OpTable):
    inner: OpTable = field(default_factory=OpTable)
    hooks: tuple[Attached, ...] = ()
    label: str = ""
    length: int = 0
    seen: Seen | None = None  # if a trace wants them: the values that the hooks left

    def __getitem__(self, label: str) -> OpTable:
        name = joined(self.label, label)
        within = tuple(each for each in self.hooks if f"{each.site.call}.".startswith(f"{name}."))
        if not within:
            return self.inner
        table = replace(self, hooks=within, label=name)
        here = [each.site for each in within if each.site.call == name]
        return table._running(here[0].op, {site.variable for site in here}) if here else table

    def up_to(self, length: int) -> "Hooked":
        return replace(self, length=length)

    def _running(self, op_name: str, variables: set[str]) -> OpTable:
        def hooked(op: Any) -> Any:
            if op_name == "add":
                # The backward pass makes the same call for the gradients, on a table that has no length.
                return wraps(op)(lambda *inputs: self._tap(OUTPUT, op(*inputs))) if self.length else op
            inside = tuple(sorted(variables - {OUTPUT}))
            run = partial(tapped(op.forward, inside), self._tap) if inside else op.forward

            @wraps(op.forward)
            def forward(*inputs: Any) -> tuple[Array, Any]:
                y, saved = run(*inputs)
                return self._tap(OUTPUT, y), saved

            return SimpleNamespace(forward=forward, backward=op.backward)

        if op_name == "add" or op_name in OPS:
            return replace(self.inner, **{op_name: hooked(getattr(self.inner, op_name))})
        return replace(self.inner, own=hooked)

    def _tap(self, variable: str, value: Array) -> Array:
        for each in self.hooks:
            if (each.site.call, each.site.variable) == (self.label, variable):
                value = each.apply(value, self.length)
                if self.seen is not None:
                    self.seen[self.label, variable] = value
        return value


def hooked(ops: OpTable, hooks: Iterable[Attached], seen: Seen | None = None) -> OpTable:
    return Hooked(**entries(ops), inner=ops, hooks=tuple(hooks), seen=seen)
