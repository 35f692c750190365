"""What goes into each op and what comes out, by name and with named axes. Audits and exercises both read this."""

from types import ModuleType
from typing import NamedTuple

from tinyarith.ops import (
    attention,
    cross_entropy,
    embedding,
    gelu,
    layer_norm,
    learned_positions,
    linear,
    rope,
    sinusoidal_positions,
)

Axes = dict[str, str]  # a tensor's name -> its axes, as "B T C"

AXIS_MEANINGS = {
    "B": "sequences in the batch",
    "T": "tokens in a sequence",
    "Q": "positions that ask",
    "N": "all tokens of the batch, B * T",
    "C": "width of the model",
    "H": "attention heads",
    "D": "width of one head, C / H",
    "V": "tokens in the vocabulary",
    "L": "rows of a table of positions",
}


class Signature(NamedTuple):
    module: ModuleType
    inputs: Axes  # the arrays among forward's arguments, which come before its settings
    outputs: Axes
    gradients: tuple[str, ...]  # the inputs that backward returns a gradient for
    saved: dict[str, str]  # what each field of Saved holds
    inside: Axes = {}  # noqa: RUF012  steps of forward that are worth a look, by their names in its code
    inside_backward: Axes = {}  # noqa: RUF012

    @property
    def backward_outputs(self) -> Axes:
        return {f"d{name}": self.inputs[name] for name in self.gradients}


_STREAM, _ASKING, _ASKED, _PAIRS = "B T C", "B H Q D", "B H T D", "B H Q T"

SIGNATURES = {
    "embedding": Signature(
        embedding,
        {"table": "V C", "ids": "B T"},
        {"y": _STREAM},
        ("table",),
        {"ids": "(B, T)", "rows": "V, the number of rows in the table"},
    ),
    "learned_positions": Signature(
        learned_positions,
        {"x": _STREAM, "table": "L C"},
        {"y": _STREAM},
        ("x", "table"),
        {"start": "the position of the first token", "rows": "L, the number of rows in the table"},
    ),
    "sinusoidal_positions": Signature(
        sinusoidal_positions, {"x": _STREAM}, {"y": _STREAM}, ("x",), {}, inside={"waves": "T C"}
    ),
    "layer_norm": Signature(
        layer_norm,
        {"x": _STREAM, "gain": "C", "bias": "C"},
        {"y": _STREAM},
        ("x", "gain", "bias"),
        {"unit": "(B, T, C)", "inv_std": "(B, T, 1): 1 / sqrt(variance(x) + EPS)", "gain": "(C,)"},
        inside={"unit": _STREAM},
        inside_backward={"dunit": _STREAM},
    ),
    "linear": Signature(
        linear,
        {"x": "B T inputs", "weight": "inputs outputs"},
        {"y": "B T outputs"},
        ("x", "weight"),
        {"rows": "(N, inputs): x, with one row for each token of the batch", "weight": "(inputs, outputs)"},
    ),
    "rope": Signature(
        rope,
        {"qkv": "B T 3C"},
        {"y": "B T 3C"},
        ("qkv",),
        {"cos": "(T, D/2): cos(angle)", "sin": "(T, D/2): sin(angle)"},
        inside={"angle": "T D/2"},
    ),
    "attention": Signature(
        attention,
        {"qkv": "B T 3C"},
        {"y": "B Q C"},
        ("qkv",),
        {"q": "(B, H, Q, D), not scaled", "k": "(B, H, T, D)", "v": "(B, H, T, D)", "probs": "(B, H, Q, T)"},
        inside=dict(q=_ASKING, k=_ASKED, v=_ASKED, scores=_PAIRS, masked=_PAIRS, probs=_PAIRS, mixed=_ASKING),
        inside_backward=dict(dmixed=_ASKING, dprobs=_PAIRS, dscores=_PAIRS, dq=_ASKING, dk=_ASKED, dv=_ASKED),
    ),
    "gelu": Signature(
        gelu,
        {"x": "B T 4C"},
        {"y": "B T 4C"},
        ("x",),
        {"x": "(B, T, 4C)", "gate": "(B, T, 4C)"},
        inside={"gate": "B T 4C"},
    ),
    "cross_entropy": Signature(
        cross_entropy,
        {"logits": "B T V", "targets": "B T", "weights": "B T"},
        {"loss": "", "by_token": "B T"},
        ("logits",),
        {"probs": "(B, T, V)", "one_hot": "(B, T, V): 1 at the target and 0 elsewhere", "weights": "(B, T)"},
        inside={"probs": "B T V"},
    ),
}


def shape_text(axes: str | tuple[str, ...]) -> str:
    names = axes.split() if isinstance(axes, str) else axes
    return f"({', '.join(names)}{',' * (len(names) == 1)})"
