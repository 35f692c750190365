"""Each fused op beside the readable one in float64, at sizes that fill no warp, tile or block exactly."""

import numpy as np

from tinyarith.backends.gpu.table import fused_table
from tinyarith.backends.gpu.tensor import from_bits, to_bits
from tinyarith.introspection.compare import differences
from tinyarith.introspection.traced import traced
from tinyarith.ops.attention import alibi_slopes
from tinyarith.ops.grid_attention import ANY
from tinyarith.ops.table import REFERENCE

# Of the largest true value. The inputs are exact in every precision, so this is a few roundings of the output.
TOLERANCE = {"float32": 2e-5, "fp16": 2e-3, "bf16": 1.6e-2}


def numbers(*shape, scale=1.0, seed=0):
    x = scale * np.random.default_rng([seed, *shape]).standard_normal(shape)
    return from_bits(to_bits(x, "bf16"), "bf16").astype(np.float64)


def ids(rows, *shape):
    return np.random.default_rng(shape).integers(rows, size=shape)


def attention(B, T, H, D, first=0, alibi=False, scale=1.0):
    return "attention", numbers(B, T, 3 * H * D, scale=scale), H, alibi_slopes(H) if alibi else None, first


def grid_attention(B, T, H, D, first=0, fields=3):
    """Rows and places so close together that every offset occurs, and some of them ANY."""
    squares = np.stack([ids(fields, B, T), ids(4, T, B).T, ids(4, B * T).reshape(B, T), ids(3, 1, B, T)[0]], -1)
    squares[:, ::5, 1] = squares[:, ::7, 2] = ANY
    return "grid_attention", numbers(B, T, 3 * H * D), numbers(H, fields, fields, 10, scale=0.03), squares, first


def layer_norm(B, T, C):
    return "layer_norm", numbers(B, T, C), numbers(C, seed=1), numbers(C, seed=2)


CASES = {
    "embedding": lambda: ("embedding", numbers(17, 24), ids(17, 5, 29)),
    "learned_positions": lambda: ("learned_positions", numbers(11, 13, 24), numbers(19, 24), 3),
    "sinusoidal_positions": lambda: ("sinusoidal_positions", numbers(3, 37, 24), 5),
    "layer_norm-one-row": lambda: layer_norm(1, 1, 16),
    "layer_norm-many-blocks": lambda: layer_norm(7, 43, 16),
    "layer_norm-384": lambda: layer_norm(3, 13, 384),
    "layer_norm-1024": lambda: layer_norm(1, 9, 1024),
    "rms_norm-many-blocks": lambda: ("rms_norm", numbers(7, 43, 16), numbers(16, seed=1)),
    "rms_norm-384": lambda: ("rms_norm", numbers(3, 13, 384), numbers(384, seed=1)),
    "tied_head": lambda: ("tied_head", numbers(5, 9, 24), numbers(17, 24)),
    "repeat_kv": lambda: ("repeat_kv", numbers(3, 19, 10 * 8), 6, 2),
    "repeat_kv-padded-rows": lambda: ("repeat_kv", numbers(3, 5, 6 * 6), 4, 1),
    "swiglu": lambda: ("swiglu", numbers(3, 19, 48, scale=2)),
    "swiglu-extreme": lambda: ("swiglu", numbers(1, 3, 48, scale=50)),
    "linear": lambda: ("linear", numbers(3, 7, 40), numbers(40, 24)),
    "linear-padded-head": lambda: ("linear", numbers(5, 9, 24), numbers(24, 17)),
    "rope": lambda: ("rope", numbers(3, 19, 3 * 32), 2, 7, 100.0),
    "rope-narrow-heads": lambda: ("rope", numbers(2, 11, 3 * 24), 4, 0, 10_000.0),
    "gelu": lambda: ("gelu", numbers(3, 19, 40, scale=2)),
    "gelu-extreme": lambda: ("gelu", numbers(1, 3, 40, scale=200)),
    "dropout": lambda: ("dropout", numbers(3, 19, 40), (numbers(3, 19, 40) > 0).astype(np.float32), 0.25),
    "tail": lambda: ("tail", numbers(7, 19, 24), 5),
    "cross_entropy": lambda: ("cross_entropy", numbers(13, 21, 17, scale=3), ids(17, 13, 21), abs(numbers(13, 21))),
    "cross_entropy-extreme": lambda: ("cross_entropy", numbers(2, 5, 9, scale=99), ids(9, 2, 5), abs(numbers(2, 5))),
    "attention-two-tokens": lambda: attention(3, 2, 2, 8),
    "attention-one-query": lambda: attention(2, 19, 3, 8, first=18, alibi=True),
    "attention-reference": lambda: attention(2, 27, 3, 64),
    "attention-skipped-prompt": lambda: attention(2, 33, 2, 8, first=17, alibi=True),
    "attention-two-blocks": lambda: attention(2, 65, 2, 8, first=9),
    "attention-150": lambda: attention(1, 150, 1, 64, first=70, alibi=True),
    "attention-256": lambda: attention(1, 256, 2, 8, alibi=True),
    "attention-narrow-heads": lambda: attention(2, 21, 4, 6, first=4, alibi=True),
    "attention-widest-head": lambda: attention(1, 18, 1, 128),
    "attention-uneven-slices": lambda: attention(1, 9, 4, 18, first=2),
    "attention-extreme": lambda: attention(2, 40, 2, 8, scale=5),
    "grid_attention": lambda: grid_attention(3, 37, 2, 8),
    "grid_attention-wide-heads": lambda: grid_attention(2, 21, 1, 64, first=6, fields=15),
}


def failures(device, case):
    """A line for the forward pass if it is wrong, and one for the backward pass."""
    calls, (name, *inputs) = [], CASES[case]()
    op = getattr(traced(REFERENCE, calls), name)
    y, saved = op.forward(*inputs)
    op.backward(0.5 if name == "cross_entropy" else numbers(*y.shape, seed=3), saved)
    found = list(differences(calls, REFERENCE, fused_table(device)))
    assert len(found) == 2
    return [
        f"{case} {call.direction}: {failure or error}"
        for call, error, failure in found
        if not error <= TOLERANCE[device.real]
    ]
