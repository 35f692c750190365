"""A block with a gated recurrence in the place of attention. The brief gives its formulas."""

import numpy as np

from tinyarith.ops.spec import Spec

SETTINGS = {"gate_bias": -1.0}


class Scan:
    SPEC = Spec(
        name="scan",
        inputs=dict(values="B T C", scores="B T C", bias="C"),
        outputs=dict(y="B T C"),
        weights=("bias",),
        flops=(0, 0),  # yours to count: forward and backward, for each entry of `values`
    )

    def forward(values, scores, bias):
        """Return y, and whatever backward needs."""
        raise NotImplementedError

    def backward(dy, saved):
        """Return dvalues, dscores and dbias."""
        raise NotImplementedError


def first_weights(w, settings, rng):
    """`w` holds the first weights of our block. Return those of yours."""
    raise NotImplementedError


def forward(ops, w, x):
    """Return the block's output, and whatever backward needs. Call your op as ops.own(Scan).forward(...)."""
    raise NotImplementedError


def backward(ops, dy, saved):
    """Return dx, and a dict with the gradient of each weight."""
    raise NotImplementedError
