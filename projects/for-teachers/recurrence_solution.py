"""A model solution of the project "A recurrence in the place of attention"."""

import numpy as np

from tinyarith.ops.spec import Spec

SETTINGS = {"gate_bias": -1.0}


class Scan:
    SPEC = Spec(
        name="scan",
        inputs=dict(values="B T C", scores="B T C", bias="C"),
        outputs=dict(y="B T C"),
        weights=("bias",),
        flops=(8, 10),
    )

    def forward(values, scores, bias):
        z = 0.5 + 0.5 * np.tanh(0.5 * (scores + bias))  # the sigmoid, with no exp to overflow
        y, change, state = np.empty_like(values), np.empty_like(values), 0
        for t in range(values.shape[1]):
            change[:, t] = values[:, t] - state
            y[:, t] = state = state + z[:, t] * change[:, t]
        return y, (z, change)

    def backward(dy, saved):
        z, change = saved
        dstate, from_later = np.empty_like(dy), 0
        for t in reversed(range(dy.shape[1])):
            dstate[:, t] = dy[:, t] + from_later
            from_later = dstate[:, t] * (1 - z[:, t])
        dscores = dstate * change * z * (1 - z)
        return dstate * z, dscores, dscores.sum((0, 1))


def first_weights(w, settings, rng):
    C = len(w["attn.out"])
    own = {name: rng.normal(0, C**-0.5, (C, C)) for name in ("scan.values", "scan.scores")}
    own["scan.bias"] = np.full(C, settings["gate_bias"])
    return {name: x for name, x in w.items() if name != "attn.qkv"} | own


def forward(ops, w, x):
    s = {}
    h, s["attn_norm"] = ops.layer_norm.forward(x, w["attn_norm.gain"], w["attn_norm.bias"])
    values, s["scan.values"] = ops.linear.forward(h, w["scan.values"])
    scores, s["scan.scores"] = ops.linear.forward(h, w["scan.scores"])
    h, s["scan"] = ops.own(Scan).forward(values, scores, w["scan.bias"])
    h, s["attn.out"] = ops.linear.forward(h, w["attn.out"])
    x = ops.add(x, h)
    h, s["mlp_norm"] = ops.layer_norm.forward(x, w["mlp_norm.gain"], w["mlp_norm.bias"])
    h, s["mlp.up"] = ops.linear.forward(h, w["mlp.up"])
    h, s["gelu"] = ops.gelu.forward(h)
    h, s["mlp.down"] = ops.linear.forward(h, w["mlp.down"])
    return ops.add(x, h), s


def backward(ops, dy, s):
    g = {}
    dh, g["mlp.down"] = ops.linear.backward(dy, s["mlp.down"])
    dh, g["mlp.up"] = ops.linear.backward(ops.gelu.backward(dh, s["gelu"]), s["mlp.up"])
    dh, g["mlp_norm.gain"], g["mlp_norm.bias"] = ops.layer_norm.backward(dh, s["mlp_norm"])
    dx = ops.add(dy, dh)
    dh, g["attn.out"] = ops.linear.backward(dx, s["attn.out"])
    dvalues, dscores, g["scan.bias"] = ops.own(Scan).backward(dh, s["scan"])
    by_scores, g["scan.scores"] = ops.linear.backward(dscores, s["scan.scores"])
    by_values, g["scan.values"] = ops.linear.backward(dvalues, s["scan.values"])
    dh, g["attn_norm.gain"], g["attn_norm.bias"] = ops.layer_norm.backward(by_values + by_scores, s["attn_norm"])
    return ops.add(dx, dh), g
