"""LoRA: a linear layer whose weight is frozen, with a learned correction of low rank R beside it.

    low = x @ lora_a
    y   = x @ weight + low @ lora_b          (which is x @ (weight + lora_a @ lora_b))

The weight gets no gradient, but the gradient of x still passes through it:

    dlow    = dy @ lora_b.T
    dx      = dy @ weight.T + dlow @ lora_a.T
    dlora_a = x.T @ dlow
    dlora_b = low.T @ dy
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array
from tinyarith.ops.spec import Spec


class Saved(NamedTuple):
    rows: Array  # (N, inputs): x, with one row for each token of the batch
    low: Array  # (B, T, R)
    lora_a: Array  # (inputs, R)
    lora_b: Array  # (R, outputs)
    weight: Array  # (inputs, outputs)


def forward(x: Array, lora_a: Array, lora_b: Array, weight: Array) -> tuple[Array, Saved]:
    B, T, inputs = x.shape
    rows = x.reshape(B * T, inputs)  # (N, inputs)
    frozen = (rows @ weight).reshape(B, T, -1)  # (B, T, outputs)
    low = x @ lora_a  # (B, T, R)
    return frozen + low @ lora_b, Saved(rows, low, lora_a, lora_b, weight)


def backward(dy: Array, saved: Saved) -> tuple[Array, Array, Array]:
    rows, low, lora_a, lora_b, weight = saved
    B, T, outputs = dy.shape
    drows = dy.reshape(B * T, outputs)  # (N, outputs)
    dlow = dy @ lora_b.T  # (B, T, R)
    through_weight = (drows @ weight.T).reshape(B, T, -1)  # (B, T, inputs)
    dx = through_weight + dlow @ lora_a.T  # (B, T, inputs)
    dlora_a = rows.T @ dlow.reshape(B * T, -1)  # (inputs, R)
    dlora_b = low.reshape(B * T, -1).T @ drows  # (R, outputs)
    return dx, dlora_a, dlora_b


SPEC = Spec(
    name="lora",
    inputs=dict(x="B T inputs", lora_a="inputs R", lora_b="R outputs", weight="inputs outputs"),
    outputs=dict(y="B T outputs"),
    weights=("lora_a", "lora_b", "weight"),
    constants=("weight",),
    inside=dict(low="B T R"),
    inside_backward=dict(dlow="B T R"),
    flops=lambda B, T, inputs, outputs, R: (
        B * T * (2 * inputs * outputs + 2 * R * (inputs + outputs) + outputs),
        B * T * (2 * inputs * outputs + 4 * R * (inputs + outputs) + inputs),
    ),
)
