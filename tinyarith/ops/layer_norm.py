"""Layer norm: give each token's vector mean 0 and variance 1, then a learned scale and offset.

    unit = (x - mean(x)) / sqrt(variance(x) + EPS)
    y    = unit * gain + bias

With dunit = dy * gain, and means taken along the row:

    dx    = (dunit - mean(dunit) - unit * mean(dunit * unit)) / sqrt(variance(x) + EPS)
    dgain = sum over tokens of dy * unit
    dbias = sum over tokens of dy
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array

EPS = 1e-6


class Saved(NamedTuple):
    unit: Array
    inv_std: Array
    gain: Array


def forward(x: Array, gain: Array, bias: Array) -> tuple[Array, Saved]:
    centred = x - x.mean(-1, keepdims=True)  # (B, T, C)
    variance = (centred * centred).mean(-1, keepdims=True)  # (B, T, 1)
    inv_std = (variance + EPS) ** -0.5  # (B, T, 1)
    unit = centred * inv_std  # (B, T, C)
    return unit * gain + bias, Saved(unit, inv_std, gain)


def backward(dy: Array, saved: Saved) -> tuple[Array, Array, Array]:
    unit, inv_std, gain = saved
    dunit = dy * gain  # (B, T, C)
    # Moving a whole row of x, or scaling it, does not change `unit`: remove those parts of the gradient.
    shift = dunit.mean(-1, keepdims=True)  # (B, T, 1)
    stretch = (dunit * unit).mean(-1, keepdims=True)  # (B, T, 1)
    dx = (dunit - shift - unit * stretch) * inv_std  # (B, T, C)
    dgain = (dy * unit).sum((0, 1))  # (C,)
    dbias = dy.sum((0, 1))  # (C,)
    return dx, dgain, dbias
