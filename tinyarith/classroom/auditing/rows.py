"""Turns recorded calls into rows. Each op's declaration names its tensors and their axes, and counts its FLOPs."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tinyarith.classroom.auditing.record import RecordedOp, Tensor
from tinyarith.introspection.hooks import Seen
from tinyarith.introspection.taps import tapped
from tinyarith.introspection.traced import Call
from tinyarith.model.config import ModelConfig
from tinyarith.ops import residual
from tinyarith.ops.arrays import Array
from tinyarith.ops.spec import Axes, Spec
from tinyarith.training.losses import OF_A_TERM


def model_rows(calls: list[Call], config: ModelConfig, hooked: Seen) -> Iterator[RecordedOp]:
    forwards: dict[str, tuple[Call, Any, tuple[int, int]]] = {}
    for call in calls:
        if call.op == "add":
            yield _sum_row(call, config)
            continue
        ours, spec = call.readable, call.readable.SPEC
        # The steps inside an op are the readable op's own variables, as it runs on these inputs.
        if call.direction == "forward":
            inputs, inside, outputs = spec.inputs, spec.inside, spec.outputs
            replaced = {variable: value for (name, variable), value in hooked.items() if name == call.name}
            (_, saved), variables = _with_variables(ours.forward, inside, call.inputs, replaced)
            tensors = [*_tensors(inputs, call.inputs, "input"), *_tensors(inside, variables, "inside")]
            tensors += _tensors(outputs, call.outputs, "output")
            forwards[call.name] = call, saved, _flops(spec, tensors, config)
        else:
            inputs = {f"d{name}": axes for name, axes in list(spec.outputs.items())[:1]}
            arguments = (*call.inputs, forwards[call.name][1])
            _, variables = _with_variables(ours.backward, spec.inside_backward, arguments, {})
            tensors = [*_tensors(inputs, call.inputs, "input"), *_tensors(spec.inside_backward, variables, "inside")]
            tensors += _tensors(spec.gradients, call.outputs, "output")

        forward, _, flops = forwards[call.name]
        renamed = _axes_in_this_model(forward, config)
        shown = tuple(each._replace(axes=tuple(renamed.get(axis, axis) for axis in each.axes)) for each in tensors)
        named = zip(inspect.signature(ours.forward).parameters, forward.inputs, strict=False)
        settings = {name: value for name, value in named if name not in spec.inputs}
        count = flops[call.direction == "backward"]
        yield RecordedOp(call.name, call.op, call.direction, call.function, ours, shown, count, settings)


def weight_axes(name: str, weight: Array, config: ModelConfig) -> tuple[str, ...]:
    if name.startswith(OF_A_TERM):
        return tuple("C" if size == config.width else str(size) for size in weight.shape)
    if name == "head":
        return ("C", "V")
    if name.endswith("embedding"):
        return ("V" if name == "token_embedding" else "L", "C")
    if name.endswith("attn.bias"):
        return ("H", "fields", "fields", "offsets")
    if name.endswith("attn.qkv") and config.is_grouped:
        return ("C", "C+2KD")
    if name.endswith(("mlp.up", "mlp.down")) and config.mlp == "swiglu":
        return ("C", "2F") if name.endswith("up") else ("F", "C")
    return tuple(_in_widths(size, config.width) for size in weight.shape)


def _in_widths(size: int, C: int) -> str:
    return "C" if size == C else str(size) if size % C else f"{size // C}C"


def _with_variables(
    function: Callable[..., Any], names: Iterable[str], arguments: Iterable[Any], replaced: dict[str, Array]
) -> tuple[Any, list[Array]]:
    found = dict(replaced)
    result = tapped(function, tuple(names))(found.setdefault, *arguments)
    return result, [found[name] for name in names]


def _sum_row(call: Call, config: ModelConfig) -> RecordedOp:
    names = ("stream", "branch", "y") if call.direction == "forward" else ("dy", "dbranch", "dstream")
    total = call.outputs[0]  # a weight that is used twice has a sum of its gradients
    weight = "token_embedding" if call.name == "tied_sum" else call.name.removesuffix("_sum")
    axes = ("B", "T", "C") if total.ndim == 3 else weight_axes(weight, total, config)
    parts = zip(names, (*call.inputs, *call.outputs), ("input", "input", "output"), strict=True)
    tensors = tuple(Tensor(name, values, axes, role) for name, values, role in parts)
    return RecordedOp(call.name, "add", call.direction, call.function, residual, tensors, call.outputs[0].size)


def _tensors(axes: Axes, arrays: Iterable[Any], role: str) -> Iterator[Tensor]:
    for (name, names), values in zip(axes.items(), arrays, strict=False):
        yield Tensor(name, np.asarray(values), tuple(names.split()), role)


def _axes_in_this_model(call: Call, config: ModelConfig) -> dict[str, str]:
    if call.op == "linear":
        return dict(zip(("inputs", "outputs"), weight_axes(call.name, call.inputs[1], config), strict=True))
    if call.op in ("grid_attention", "local_attention"):  # its F is not the MLP's
        return {"F": "fields", "O": "offsets"}
    return {"V": "L"} if call.op == "embedding" and call.name != "token_embedding" else {}


def _flops(spec: Spec, tensors: list[Tensor], config: ModelConfig) -> tuple[int, int]:
    if not callable(spec.flops):
        return spec.flops[0] * tensors[0].values.size, spec.flops[1] * tensors[0].values.size
    sizes = {axis: size for each in tensors for axis, size in zip(each.axes, each.values.shape, strict=True)}
    return spec.flops(*({"C": config.width, **sizes}[axis] for axis in inspect.signature(spec.flops).parameters))
