"""Replaying recorded calls on another table. Each op gets the recorded inputs, so errors do not pile up."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data.splits import scramble
from tinyarith.introspection.traced import Call, as_tuple
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable


class Difference(NamedTuple):
    call: Call
    error: float  # the largest difference, as a fraction of the largest true value
    failure: str = ""  # if the op raised an exception


def relative_error(found: Array, expected: Array) -> float:
    """Infinite for a wrong shape and for NaN, so that neither can pass a comparison."""
    found, expected = np.asarray(found, np.float64), np.asarray(expected, np.float64)
    if found.shape != expected.shape or not np.isfinite(found).all():
        return math.inf
    return float(abs(found - expected).max() / max(abs(expected).max(), 1e-30))


def differences(calls: list[Call], source: OpTable, target: OpTable) -> Iterator[Difference]:
    saved: dict[str, Any] = {}
    for call in calls:
        try:
            inputs = [_moved(call, index, source, target) for index in range(len(call.inputs))]
            op: Any = target.own(call.own) if call.own else getattr(target, call.op)
            if call.op == "add":
                result = op(*inputs)
            elif call.direction == "forward":
                result, saved[call.name] = op.forward(*inputs)
            else:
                result = op.backward(*inputs, saved[call.name])
            pairs = zip(as_tuple(result), call.outputs, strict=True)
            error = max(relative_error(target.to_host(found), source.to_host(true)) for found, true in pairs)
        except Exception as failure:
            yield Difference(call, math.inf, f"{type(failure).__name__}: {failure}")
        else:
            yield Difference(call, error)


def _moved(call: Call, index: int, source: OpTable, target: OpTable) -> Any:
    value = call.inputs[index]
    if not hasattr(value, "shape"):
        return value
    if call.op == "linear" and index == 1:
        return target.load({"matrix": source.to_host(value)})["matrix"]
    return target.to_device(source.to_host(value))


def noise(shape: tuple[int, ...], salt: int = 0) -> Array:
    """From -1 to 1. It is the same in every version of NumPy, which a random generator need not be."""
    return (scramble(np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(salt << 40)) / 2.0**63 - 1).reshape(shape)
