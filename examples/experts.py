"""A block whose MLP is a mixture of experts. Try it with: tinyarith train --ops examples/experts.py"""

from tinyarith.ops.arrays import array_module
from tinyarith.ops.spec import Spec

SETTINGS = {"experts": 2, "noise": 0.1}


class Route:  # multiplies each expert's share of the hidden units by its gate, where gates = softmax(scores)
    SPEC = Spec(name="route", inputs=dict(hidden="B T F", scores="B T E"), outputs=dict(y="B T F"), flops=(1, 3))

    def forward(hidden, scores):
        raised = array_module(scores).exp(scores - scores.max(-1, keepdims=True))
        gates, shares = raised / raised.sum(-1, keepdims=True), hidden.reshape(*scores.shape, -1)  # (B, T, E, 4C)
        return (shares * gates[..., None]).reshape(hidden.shape), (gates, shares)

    def backward(dy, saved):
        (gates, shares), dshares = saved, dy.reshape(saved[1].shape)
        dgates = (dshares * shares).sum(-1)
        dscores = gates * (dgates - (dgates * gates).sum(-1, keepdims=True))
        return (dshares * gates[..., None]).reshape(dy.shape), dscores


def first_weights(w, settings, rng):
    (C, F), E = w["mlp.up"].shape, settings["experts"]  # the experts lie side by side in mlp.up and mlp.down
    up, down = rng.normal(0, C**-0.5, (C, E * F)), rng.normal(0, 0.5 * F**-0.5, (E * w["mlp.down"].shape[0], C))
    return w | {"mlp.up": up, "mlp.down": down, "mlp.router": rng.normal(0, 0.02, (C, E))}


def forward(ops, w, x):
    s = {}
    h, s["attn_norm"] = ops.layer_norm.forward(x, w["attn_norm.gain"], w["attn_norm.bias"])
    h, s["attn.qkv"] = ops.linear.forward(h, w["attn.qkv"])
    h, s["attn"] = ops.attention.forward(h)
    h, s["attn.out"] = ops.linear.forward(h, w["attn.out"])
    x = ops.add(x, h)
    h, s["mlp_norm"] = ops.layer_norm.forward(x, w["mlp_norm.gain"], w["mlp_norm.bias"])
    scores, s["mlp.router"] = ops.linear.forward(h, w["mlp.router"])
    if ops.training:  # so that every expert gets its turn
        scores = scores + array_module(x).asarray(ops.rng.normal(0, ops.settings["noise"], scores.shape), x.dtype)
    h, s["mlp.up"] = ops.linear.forward(h, w["mlp.up"])
    h, s["gelu"] = ops.gelu.forward(h)
    h, s["route"] = ops.own(Route).forward(h, scores)
    h, s["mlp.down"] = ops.linear.forward(h, w["mlp.down"])
    return ops.add(x, h), s


def backward(ops, dy, s):
    g = {}
    dh, g["mlp.down"] = ops.linear.backward(dy, s["mlp.down"])
    dh, dscores = ops.own(Route).backward(dh, s["route"])
    dh, g["mlp.up"] = ops.linear.backward(ops.gelu.backward(dh, s["gelu"]), s["mlp.up"])
    drouted, g["mlp.router"] = ops.linear.backward(dscores, s["mlp.router"])
    dh, g["mlp_norm.gain"], g["mlp_norm.bias"] = ops.layer_norm.backward(dh + drouted, s["mlp_norm"])
    dx = ops.add(dy, dh)
    dh, g["attn.out"] = ops.linear.backward(dx, s["attn.out"])
    dh, g["attn.qkv"] = ops.linear.backward(ops.attention.backward(dh, s["attn"]), s["attn.qkv"])
    dh, g["attn_norm.gain"], g["attn_norm.bias"] = ops.layer_norm.backward(dh, s["attn_norm"])
    return ops.add(dx, dh), g
