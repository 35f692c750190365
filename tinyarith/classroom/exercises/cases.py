"""The inputs that answers are tried on, smallest first.

They are chosen so that a wrong answer cannot hide: float64, random gains and upstream gradients, unequal
sizes, repeated tokens. One case of each product is square, where a missing transpose gives no error.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, shapes, shapes_of_block
from tinyarith.ops.arrays import Array
from tinyarith.ops.grid_attention import ANY, OFFSETS
from tinyarith.ops.local_attention import OFFSETS as NEAR_OFFSETS
from tinyarith.optim.spec import Settings

Case = dict[str, Any]  # arguments by name


class Cases(NamedTuple):
    plain: list[Case]
    special: list[Case]  # each needs one thing more, which a first attempt may well leave out
    probes: Sequence[Case] = ()  # only for diagnosis: they tell apart sizes that grow together in the others


class Numbers:
    """Random numbers short enough to work with by hand. None is 0 or 1, which would hide a factor."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, *shape: int) -> Array:
        tenths = np.array([n for n in range(-19, 20) if abs(n) not in (0, 10)])
        size = int(np.prod(shape))
        return self.rng.choice(tenths, size, replace=size > len(tenths)).reshape(shape) / 10

    def weights(self, wanted: dict[str, tuple[int, ...]]) -> Weights:
        return {name: self(*shape) / (2 if len(shape) == 2 else 1) for name, shape in wanted.items()}


def embedding(n: Numbers) -> Cases:
    sizes = [(2, 2, [[1]]), (3, 2, [[1, 1]]), (5, 4, [[2, 0, 2], [2, 3, 0]])]
    sizes += [(6, 3, [[4, 0, 5]]), (7, 2, [[1], [6], [3]]), (4, 5, [[3, 3, 1, 0]]), (6, 2, [[0, 5], [4, 5], [1, 2]])]
    cases = [dict(table=n(V, C), ids=np.array(ids)) for V, C, ids in sizes]
    return Cases(cases[:3], [], cases[3:])


def learned_positions(n: Numbers) -> Cases:
    def case(B: int, T: int, C: int, start: int = 0) -> Case:
        return dict(x=n(B, T, C), table=n(start + T + 1, C), start=start)

    plain, special = [case(1, 1, 2), case(2, 1, 2), case(2, 3, 4)], [case(1, 1, 2, start=1), case(2, 3, 4, start=2)]
    return Cases(plain, special, [case(1, 4, 5), case(3, 2, 2)])


def sinusoidal_positions(n: Numbers) -> Cases:
    def case(B: int, T: int, C: int, start: int = 0) -> Case:
        return dict(x=n(B, T, C), start=start)

    plain, special = [case(1, 2, 2), case(1, 2, 4), case(2, 3, 6)], [case(1, 1, 2, start=3), case(2, 3, 6, start=2)]
    return Cases(plain, special, [case(1, 4, 6), case(3, 2, 2)])


def layer_norm(n: Numbers) -> Cases:
    def case(B: int, T: int, C: int, spread: float = 1.0) -> Case:
        return dict(x=spread * n(B, T, C), gain=n(C), bias=n(C))

    return Cases(
        [case(1, 1, 3), case(1, 2, 3), case(2, 3, 5)],
        [case(1, 1, 3, spread=1e-3)],
        probes=[case(1, 4, 7), case(3, 1, 4)],
    )


def linear(n: Numbers) -> Cases:
    sizes = [(1, 1, 2, 2), (1, 2, 2, 3), (2, 3, 4, 5), (1, 4, 5, 3), (3, 1, 3, 2)]
    cases = [dict(x=n(B, T, inputs), weight=n(inputs, outputs)) for B, T, inputs, outputs in sizes]
    return Cases(cases[:3], [], cases[3:])


def rope(n: Numbers) -> Cases:
    def case(B: int, T: int, H: int, D: int, start: int = 0, base: float = 100.0) -> Case:
        return dict(qkv=n(B, T, 3 * H * D), heads=H, start=start, base=base)

    plain = [case(1, 2, 1, 2), case(1, 2, 1, 4), case(2, 5, 3, 4)]
    special = [case(1, 1, 1, 2, start=2), case(2, 3, 2, 6, start=4, base=7.0)]
    # The same shape again, for an answer that keeps its angles between calls.
    special += [case(2, 3, 2, 6, start=1, base=7.0), case(2, 3, 2, 6, start=1)]
    return Cases(plain, special, [case(1, 4, 2, 6), case(3, 3, 1, 2)])


def attention(n: Numbers) -> Cases:
    def case(B: int, T: int, H: int, D: int, slopes: Any = None, first: int = 0, size: float = 1.0) -> Case:
        return dict(qkv=size * n(B, T, 3 * H * D), heads=H, slopes=slopes, first=first)

    special = [
        case(1, 3, 1, 2, first=1),
        case(1, 2, 1, 2, slopes=(0.5,)),
        case(2, 5, 3, 4, slopes=(0.5, 0.25, 0.125), first=2),
        case(1, 3, 1, 2, size=40.0),
    ]
    plain = [case(1, 2, 1, 2), case(1, 3, 1, 2), case(1, 2, 2, 2), case(2, 5, 3, 4)]
    return Cases(plain, special, [case(1, 4, 2, 5), case(3, 3, 1, 3)])


def _wandering(n: Numbers, *crowding: int, anywhere: bool = False) -> list[tuple[int, ...]]:
    """Squares at every near offset and some far ones, from three fields."""
    cells = [(0, 0), (0, 1), (0, 2), (1, 2), (1, 0), (1, 1), (2, 0), (2, 2), (2, 1), (3, 1), (1, 1)]
    cells[:3] = [(ANY, 1), (ANY, ANY), (1, ANY)] if anywhere else cells[:3]
    return [(int(n.rng.integers(3)), row, place, *crowding) for row, place in cells]


def grid_attention(n: Numbers) -> Cases:
    def case(squares: list[list[tuple[int, ...]]], H: int, D: int, first: int = 0) -> Case:
        B, T, F = len(squares), len(squares[0]), 1 + max(square[0] for row in squares for square in row)
        return dict(qkv=n(B, T, 3 * H * D), bias=n(H, F, F, OFFSETS) / 20, squares=np.array(squares), first=first)

    plain = [
        case([[(0, 0, 0, 0), (0, 0, 1, 0)]], 1, 2),
        case([[(0, 0, 0, 0), (1, 1, 0, 0), (1, 1, 2, 0)]], 1, 2),
        case([_wandering(n, 0), _wandering(n, 0)], 3, 4),
    ]
    special = [
        case([[(0, 0, 0, 2), (0, 0, 5, 2)]], 1, 2),
        case([[(0, ANY, 3, 0), (0, 7, ANY, 0), (0, 7, 3, 0)]], 1, 2),
        case([_wandering(n, 1, anywhere=True), _wandering(n, 3, anywhere=True)], 2, 4, first=2),
    ]
    return Cases(plain, special)


def local_attention(n: Numbers) -> Cases:
    def case(squares: list[list[tuple[int, ...]]], H: int, D: int, first: int = 0, closed: float = 0.0) -> Case:
        B, T, F = len(squares), len(squares[0]), 1 + max(square[0] for row in squares for square in row)
        bias, mask = n(H, F, F, NEAR_OFFSETS) / 10, 1.0 * (n.rng.random((F, F, NEAR_OFFSETS)) >= closed)
        return dict(qkv=n(B, T, 3 * H * D), bias=bias, mask=mask, squares=np.array(squares), first=first)

    plain = [
        case([[(0, 0, 0), (0, 0, 1)]], 1, 2),
        case([[(0, 0, 0), (1, 1, 0), (1, 1, 2)]], 1, 2),
        case([[(0, 0, 0), (0, 0, 1)]], 1, 2, closed=1.0),
        case([_wandering(n), _wandering(n)], 3, 4, closed=0.3),
    ]
    special = [
        case([[(0, ANY, 3), (0, 7, ANY), (0, 7, 3)]], 1, 2),
        case([[(0, 0, 0), (0, 0, ANY)]], 1, 2),
        case([_wandering(n, anywhere=True), _wandering(n, anywhere=True)], 2, 4, first=2, closed=0.3),
    ]
    return Cases(plain, special)


def gelu(n: Numbers) -> Cases:
    plain, special = [dict(x=n(1, 1, 2)), dict(x=2 * n(2, 3, 4))], [dict(x=np.array([[[-40.0, 0.0, 40.0]]]))]
    return Cases(plain, special, [dict(x=n(1, 4, 5)), dict(x=n(3, 1, 2))])


def dropout(n: Numbers) -> Cases:
    def case(B: int, T: int, C: int, rate: float) -> Case:
        return dict(x=n(B, T, C), kept=1.0 * (n.rng.permutation(B * T * C).reshape(B, T, C) % 3 > 0), rate=rate)

    return Cases([case(1, 1, 2, 0.2), case(2, 3, 4, 0.6)], [], [case(1, 4, 5, 0.1), case(3, 1, 2, 0.3)])


def cross_entropy(n: Numbers) -> Cases:
    def case(V: int, targets: list[list[int]], counted: list[list[int]]) -> Case:
        weights = np.array(counted) / np.sum(counted)
        return dict(logits=n(*weights.shape, V), targets=np.array(targets), weights=weights)

    plain = [
        case(2, [[1]], [[1]]),
        case(3, [[2, 0]], [[0, 1]]),
        case(5, [[4, 1, 1], [0, 3, 2]], [[0, 1, 1], [1, 1, 0]]),
    ]
    extremes = ([1000.0, 999.0], [0.0, -1000.0])
    special = [case(2, [[1]], [[1]]) | {"logits": np.array([[logits]])} for logits in extremes]
    return Cases(plain, special, [case(7, [[6, 0, 3, 2]], [[0, 1, 1, 1]]), case(4, [[3], [0], [1]], [[1], [0], [1]])])


def repeat_kv(n: Numbers) -> Cases:
    sizes = [(1, 1, 2, 1, 1), (1, 1, 4, 2, 1), (2, 3, 6, 2, 4), (1, 2, 4, 1, 3), (3, 1, 2, 1, 2)]
    cases = [dict(qkv=n(B, T, (H + 2 * K) * D), heads=H, kv_heads=K) for B, T, H, K, D in sizes]
    return Cases(cases[:3], [], cases[3:])


def from_axes(inputs: dict[str, str], n: Numbers) -> Cases:
    """Random cases for an op that has none of its own and takes only real arrays. An axis may be a multiple, as 2F."""
    axes = {name: re.findall(r"(\d*)(\S+)", names) for name, names in inputs.items()}
    others = dict.fromkeys(axis for named in axes.values() for _, axis in named if axis not in ("B", "T"))

    def case(B: int, T: int, first: int, growth: int, spread: float = 1.0) -> Case:
        sizes = {"B": B, "T": T} | {axis: first + growth * place for place, axis in enumerate(others)}
        return {name: spread * n(*(int(times or 1) * sizes[axis] for times, axis in axes[name])) for name in axes}

    plain, special = [case(1, 1, 2, 0), case(1, 2, 3, 1), case(2, 3, 4, 1)], [case(1, 1, 3, 1, spread=1e-3)]
    return Cases(plain, special, [case(1, 4, 5, 2), case(3, 1, 2, 1)])


def for_optimizer(moments: tuple[str, ...], n: Numbers, smallest: tuple[int, ...] = (1,)) -> Cases:
    def case(shape: tuple[int, ...], step: int, decay: float, epsilon: float = 1e-8) -> Case:
        # A second moment is a mean of squares, and so is never negative.
        drawn = {name: abs(n(*shape)) if name == "v" else n(*shape) for name in moments}
        earlier = drawn if step > 1 else {name: np.zeros(shape) for name in moments}
        settings = Settings(step, rate=0.1, beta1=0.9, beta2=0.98, epsilon=epsilon, decay=decay)
        return dict(weight=n(*shape), grad=n(*shape), **earlier, settings=settings)

    plain = [case(smallest, 1, 0.0), case(smallest, 3, 0.0), case(smallest, 3, 0.5), case((2, 3), 7, 0.2)]
    return Cases(plain, [case(smallest, 3, 0, 0.1), case((4, 2), 2, 0.0)])


muon = partial(for_optimizer, ("m",), smallest=(2, 2))


def clipping(n: Numbers) -> Cases:
    plain = [
        dict(grads={"a": np.array([3.0, -4.0])}, limit=2.0),
        dict(grads={"a": np.array([3.0]), "b": np.array([-4.0])}, limit=2.0),
        dict(grads={"a": np.array([0.3]), "b": np.array([-0.4])}, limit=2.0),
        dict(grads={"a": n(2, 3), "b": n(4), "c": n(3, 3) / 100}, limit=1.0),
    ]
    return Cases(plain, [dict(grads={"a": np.zeros(2)}, limit=1.0)])


def schedule(n: Numbers) -> Cases:
    def case(step: int, warmup_steps: int = 4, max_steps: int = 10) -> Case:
        return dict(step=step, peak=0.8, floor=0.2, warmup_steps=warmup_steps, max_steps=max_steps)

    special = [case(1, warmup_steps=0), case(4, max_steps=4), case(5, warmup_steps=20)]
    return Cases([case(step) for step in range(1, 11)], special)


def block(n: Numbers) -> Cases:
    def case(B: int, T: int, C: int, heads: int, positions: str) -> Case:
        config = ModelConfig(1, T, 1, C, heads, positions)
        return dict(config=config, w=n.weights(shapes_of_block(config)), x=n(B, T, C))

    plain = [case(1, 2, 3, 1, "none"), case(2, 3, 8, 2, "rope+alibi")]
    return Cases(plain, [], [case(1, 4, 6, 2, "none"), case(3, 2, 4, 1, "none")])


def decoding(n: Numbers) -> Cases:
    config = ModelConfig(vocab_size=11, max_length=16, layers=1, width=8, heads=2, positions="learned+rope")
    w = n.weights(shapes(config))
    w["final_norm.bias"] *= 0  # or one token would win whatever the model read
    sizes = [(1, 1, 1), (1, 3, 1), (1, 2, 3), (3, 4, 5), (16, 5, 8)]
    return Cases([dict(config=config, w=w, prompts=n.rng.integers(11, size=(B, P)), steps=k) for B, P, k in sizes], [])
