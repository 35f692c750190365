"""The arithmetic behind one number, written out so that a calculator can check it.

Each function here works on single numbers from the trace, and shares no code with the ops.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from tinyarith.classroom.auditing.cells import Cell, cell_name
from tinyarith.classroom.auditing.record import TOKEN_AXES, Record
from tinyarith.ops import gelu, layer_norm, sinusoidal_positions

_LINE_WIDTH = 72


class Working(NamedTuple):
    lines: list[str]
    value: float  # what the lines come to

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def explain(record: Record, op: str, cell: Cell) -> Working:
    sheet = Sheet(record, op)
    name, kind = cell.tensor.name, record.rows_of(op)[0].op
    if cell.tensor.role == "input":
        return Working([f"{_heading(record, cell)} is {n(cell.value)}, an input of {op}"], cell.value)
    with np.errstate(all="ignore"):
        value = float(_RULES[kind](sheet, name, *cell.at))
    ending = f"= {n(value)}      (the op gave {n(cell.value)})"
    return Working([_heading(record, cell), *(f"  {line}" for line in [*sheet.lines, ending])], value)


def _heading(record: Record, cell: Cell) -> str:
    parts = []
    for axis, index, size in zip(cell.tensor.axes, cell.at, cell.tensor.values.shape, strict=True):
        if axis in (*TOKEN_AXES, "V"):
            token = record.labels(axis, size, cell.focus.get("B", 0))[index]
            parts.append(f"{axis}={index} is the token {token}")
    return f"{cell}" + (f"   ({', '.join(parts)})" if parts else "")


def n(number: Any) -> str:
    return f"{float(number) + 0.0:.6g}"


def p(number: Any) -> str:
    """A factor: in brackets if it is negative."""
    return f"({n(number)})" if number < 0 else n(number)


class Sheet:
    """One op's tensors, and the lines written so far."""

    def __init__(self, record: Record, op: str) -> None:
        self.record, self.tensors, self.settings = record, record.tensors_of(op), record.rows_of(op)[0].settings
        self.lines: list[str] = []

    def get(self, name: str, *index: Any) -> Any:
        return np.asarray(self.tensors[name].values[index], np.float64)[()]

    def write(self, *lines: str) -> None:
        self.lines += lines

    def copy(self, name: str, *index: int) -> Any:
        self.write(f"= {cell_name(name, *index)}, unchanged")
        return self.get(name, *index)

    def plus(self, first: tuple[Any, ...], second: tuple[Any, ...]) -> Any:
        a, b = self.get(*first), self.get(*second)
        self.write(f"= {cell_name(*first)} + {cell_name(*second)}", f"= {n(a)} + {p(b)}")
        return a + b

    def total(self, formula: str, *factors: Any) -> Any:
        """Write out a sum of products, term by term."""
        terms = list(zip(*map(np.ravel, factors), strict=True))
        self.write(formula)
        self.terms(" * ".join(map(p, term)) for term in terms)
        return np.sum([math.prod(term) for term in terms])

    def terms(self, terms: Iterable[str]) -> None:
        texts = list(terms) or ["0"]
        width = max(map(len, texts))
        count = max(1, _LINE_WIDTH // (width + 3))
        for start in range(0, len(texts), count):
            line = " + ".join(text.ljust(width) for text in texts[start : start + count])
            self.write(f"  {'+' if start else '='} {line.rstrip()}")


ALL = slice(None)


def _embedding(s: Sheet, name: str, *at: int) -> Any:
    if name == "y":
        b, t, c = at
        s.write(f"ids[{b},{t}] is {int(s.get('ids', b, t))}, so this is")
        return s.copy("table", int(s.get("ids", b, t)), c)
    v, c = at
    return s.total(f"= sum of dy[b,t,{c}] wherever ids[b,t] is {v}", s.get("dy", ALL, ALL, c)[s.get("ids") == v])


def _learned_positions(s: Sheet, name: str, *at: int) -> Any:
    if name == "y":
        return s.plus(("x", *at), ("table", *at[1:]))
    if name == "dx":
        return s.copy("dy", *at)
    t, c = at
    return s.total(f"= sum over the sequences b that reach it of dy[b,{t},{c}]", s.get("dy", ALL, slice(t, t + 1), c))


def _sinusoidal_positions(s: Sheet, name: str, *at: int) -> Any:
    if name == "y":
        return s.plus(("x", *at), ("waves", *at[1:]))
    if name == "dx":
        return s.copy("dy", *at)
    (t, c), C, base = at, s.get("waves").shape[1], sinusoidal_positions.BASE
    wave, angle = (math.sin, math.cos)[c % 2], t * base ** (-(c - c % 2) / C)
    s.write(f"= {wave.__name__}({t} * {n(base)}^(-{c - c % 2}/{C}))", f"= {wave.__name__}({n(angle)}), in radians")
    return wave(angle)


def _layer_norm(s: Sheet, name: str, *at: int) -> Any:
    *token, c = at
    if name == "dgain":
        return s.total("= sum over tokens of dy * unit", s.get("dy", ..., c), s.get("unit", ..., c))
    if name == "dbias":
        return s.total("= sum over tokens of dy", s.get("dy", ..., c))
    gain, bias, x = s.get("gain", c), s.get("bias", c), s.get("x", *token)
    if name == "dunit":
        return s.total(f"= {cell_name('dy', *at)} * gain[{c}]", s.get("dy", *at), gain)

    def mean(label: str, of: str, *factors: Any) -> Any:
        total = s.total(f"sum of {of} along the row", *factors)
        s.write(f"{label} = {n(total)} / {len(x)} = {n(total / len(x))}")
        return total / len(x)

    centred = x - mean("mean", "x", x)
    variance = mean("variance", "(x - mean)^2", centred**2)
    std = np.sqrt(variance + layer_norm.EPS)
    s.write(f"std = sqrt({n(variance)} + {layer_norm.EPS}) = {n(std)}")
    unit = centred / std
    if name == "dx":
        dunit = s.get("dunit", *token)
        shift, stretch = mean("shift", "dunit", dunit), mean("stretch", "dunit * unit", dunit, unit)
        s.write("dx = (dunit - shift - unit * stretch) / std")
        s.write(f"= ({n(dunit[c])} - {p(shift)} - {p(unit[c])} * {p(stretch)}) / {n(std)}")
        return (dunit[c] - shift - unit[c] * stretch) / std
    s.write(f"unit = (x - mean) / std = ({n(x[c])} - {p(x[c] - centred[c])}) / {n(std)} = {n(unit[c])}")
    if name == "unit":
        return unit[c]
    s.write(f"y = unit * gain + bias = {n(unit[c])} * {p(gain)} + {p(bias)}")
    return unit[c] * gain + bias


def _linear(s: Sheet, name: str, *at: int) -> Any:
    if name == "dweight":
        i, j = at
        return s.total(f"= sum over tokens of x[b,t,{i}] * dy[b,t,{j}]", s.get("x", ..., i), s.get("dy", ..., j))
    b, t, c = at
    if name == "y":
        return s.total(f"= sum over i of x[{b},{t},i] * weight[i,{c}]", s.get("x", b, t), s.get("weight", ALL, c))
    return s.total(f"= sum over j of dy[{b},{t},j] * weight[{c},j]", s.get("dy", b, t), s.get("weight", c))


def _rope(s: Sheet, name: str, *at: int) -> Any:
    D, base = 2 * s.get("angle").shape[1], s.settings["base"]
    if name == "angle":
        s.write(f"= {at[0]} * {n(base)}^(-{2 * at[1]}/{D})")
        return at[0] * base ** (-2 * at[1] / D)
    (b, t, c), source = at, "qkv" if name == "y" else "dy"
    if c >= 2 * D * s.settings["heads"]:
        s.write("this column belongs to a value, which is not turned")
        return s.copy(source, *at)
    first, sign = c - c % 2, "" if name == "y" else "-"
    angle = (-t if sign else t) * base ** (-(first % D) / D)
    u, v, cos, sin = s.get(source, b, t, first), s.get(source, b, t, first + 1), math.cos(angle), math.sin(angle)
    s.write(f"angle = {sign}{t} * {n(base)}^(-{first % D}/{D}) = {n(angle)} radians")
    s.write(f"(u, v) = ({cell_name(source, b, t, first)}, {cell_name(source, b, t, first + 1)})")
    if c % 2:
        return s.total("= u * sin(angle) + v * cos(angle)", [u, v], [sin, cos])
    return s.total("= u * cos(angle) + v * (-sin(angle))", [u, v], [cos, -sin])


def _attention(s: Sheet, name: str, *at: int) -> Any:
    _, H, _, D = s.tensors["q"].values.shape
    if name in ("y", "dqkv"):
        b, t, c = at
        part = "mixed" if name == "y" else ("dq", "dk", "dv")[c // (H * D)]
        s.write(f"the heads lie side by side, so this is {cell_name(part, b, c // D % H, t, c % D)}")
        return _attention(s, part, b, c // D % H, t, c % D)
    b, h, i, j = at
    if name in ("q", "k", "v"):
        return s.copy("qkv", b, i, ("qkv".index(name) * H + h) * D + j)
    if name == "dmixed":
        return s.copy("dy", b, i, h * D + j)
    if name in ("masked", "probs", "dscores") and j > i:
        s.write(f"key {j} comes after query {i}, so it is masked")
        return -math.inf if name == "masked" else 0.0
    if name == "masked":
        if s.settings["slopes"] is None:
            s.write(f"key {j} is not after query {i}, so it is not masked")
            return s.copy("scores", *at)
        score, slope = s.get("scores", *at), s.settings["slopes"][h]
        s.write("= score - slope * distance", f"= {n(score)} - {n(slope)} * {i - j}")
        return score - slope * (i - j)

    seen, later = slice(i + 1), slice(i, None)  # the keys that query i sees, and the queries that see key i
    if name == "probs":
        return _softmax(s, "masked", s.get("masked", b, h, i, seen), j)
    if name == "dscores":
        probs, dprobs = s.get("probs", b, h, i, seen), s.get("dprobs", b, h, i, seen)
        mean = s.total("mean = sum of probs * dprobs along the row", probs, dprobs)
        s.write(f"  = {n(mean)}", f"dscores = probs * (dprobs - mean) = {n(probs[j])} * ({n(dprobs[j])} - {p(mean)})")
        return probs[j] * (dprobs[j] - mean)
    products: dict[str, Any] = {  # the letter that the sum runs over, and the two factors
        "scores": ("d", ("q", (i, ALL)), ("k", (j, ALL))),
        "mixed": ("t", ("probs", (i, seen)), ("v", (seen, j))),
        "dprobs": ("d", ("dmixed", (i, ALL)), ("v", (j, ALL))),
        "dq": ("t", ("dscores", (i, seen)), ("k", (seen, j))),
        "dk": ("t", ("dscores", (later, i)), ("q", (later, j))),
        "dv": ("t", ("probs", (later, i)), ("dmixed", (later, j))),
    }
    over, (first, left), (second, right) = products[name]

    def factor(tensor: str, index: tuple[Any, ...]) -> str:
        return cell_name(tensor, b, h, *(over if isinstance(each, slice) else each for each in index))

    scaled = name in ("scores", "dq", "dk")
    formula = f"{'dot ' * scaled}= sum over {over} of {factor(first, left)} * {factor(second, right)}"
    total = s.total(formula, s.get(first, b, h, *left), s.get(second, b, h, *right))
    if scaled:
        s.write(f"{name} = dot / sqrt(D) = {n(total)} / sqrt({D})")
    return total / math.sqrt(D) if scaled else total


def _softmax(s: Sheet, name: str, row: Any, index: int) -> Any:
    top = row.max()
    s.write(f"the largest of the row of {name} is {n(top)}", f"total = sum of exp({name} - largest) along the row")
    s.terms(f"exp({n(x - top)})" for x in row)
    total = np.exp(row - top).sum()
    s.write(f"  = {n(total)}", f"probs = exp({n(row[index])} - {p(top)}) / {n(total)}")
    return np.exp(row[index] - top) / total


def _gelu(s: Sheet, name: str, *at: int) -> Any:
    x, scale, cubic = s.get("x", *at), gelu.SCALE, gelu.CUBIC
    inner = scale * (x + cubic * x**3)
    gate = (1 + math.tanh(inner)) / 2
    s.write(f"inner = {n(scale)} * ({n(x)} + {cubic} * {p(x)}^3) = {n(inner)}")
    s.write(f"gate = (1 + tanh({n(inner)})) / 2 = {n(gate)}")
    if name == "gate":
        return gate
    if name == "y":
        return s.total("y = x * gate", x, gate)
    slope = 2 * gate * (1 - gate) * scale * (1 + 3 * cubic * x * x)
    s.write(f"slope of gate = 2 * {n(gate)} * (1 - {n(gate)}) * {n(scale)} * (1 + 3 * {cubic} * {p(x)}^2) = {n(slope)}")
    s.write(f"dx = dy * (gate + x * slope) = {n(s.get('dy', *at))} * ({n(gate)} + {p(x)} * {p(slope)})")
    return s.get("dy", *at) * (gate + x * slope)


def _cross_entropy(s: Sheet, name: str, *at: int) -> Any:
    if name == "loss":
        counted = s.get("weights") > 0
        formula = "= sum over the answer's tokens of weights * by_token"
        return s.total(formula, s.get("weights")[counted], s.get("by_token")[counted])
    b, t = at[:2]
    target, logits = int(s.get("targets", b, t)), s.get("logits", b, t)
    if name == "probs":
        return _softmax(s, "logits", logits, at[2])
    s.write(f"the right next token is {s.record.token(target)}, with id {target}")
    if name == "by_token":
        probability = _softmax(s, "logits", logits, target)
        s.write(f"by_token = -ln(probs) = -ln({probability:.12g})")
        return -np.log(probability)
    weight, probability, one_hot = s.get("weights", b, t), s.get("probs", *at), int(at[2] == target)
    s.write("= dloss * weights * (probs - one_hot)", f"= 1 * {n(weight)} * ({probability:.9g} - {one_hot})")
    return weight * (probability - one_hot)


def _add(s: Sheet, name: str, *at: int) -> Any:
    return s.plus(("stream", *at), ("branch", *at)) if name == "y" else s.plus(("dy", *at), ("dbranch", *at))


def _clip(s: Sheet, name: str, *at: int) -> Any:
    if name == "norm":
        squares = [np.square(s.get(each)).sum() for each in s.tensors if each.startswith("grad.")]
        total = s.total("total = sum over the weights of each one's squared gradients", squares)
        s.write(f"norm = sqrt({n(total)})")
        return np.sqrt(total)
    grad, limit, norm = s.get(name.replace("clipped", "grad", 1), *at), s.settings["limit"], s.get("norm")
    s.write("= grad * limit / max(norm, limit)", f"= {n(grad)} * {n(limit)} / max({n(norm)}, {n(limit)})")
    return grad * limit / max(norm, limit)


def _adamw(s: Sheet, name: str, *at: int) -> Any:
    part, _, tensor = name.partition(".")
    step, rate, beta1, beta2, epsilon, decay = s.settings.values()
    weight, grad = s.get(f"weight.{tensor}", *at), s.get(f"clipped.{tensor}", *at)
    mean, square = (1 - beta1) * grad, (1 - beta2) * grad**2
    s.write(f"this is step {step}, so both averages start from 0")
    if part != "square":
        s.write(f"mean = {beta1} * 0 + (1 - {beta1}) * {p(grad)} = {n(mean)}")
    if part != "mean":
        s.write(f"square = {beta2} * 0 + (1 - {beta2}) * {p(grad)}^2 = {n(square)}")
    if part != "new":
        return mean if part == "mean" else square
    direction = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + epsilon)
    decay *= s.record.checkpoint.recipe.decays(tensor)
    s.write(
        f"direction = ({n(mean)} / (1 - {beta1}^{step})) / (sqrt({n(square)} / (1 - {beta2}^{step})) + {epsilon})",
        f"  = {n(direction)}",
        "new = weight - rate * (direction + decay * weight)",
        f"= {n(weight)} - {n(rate)} * ({n(direction)} + {n(decay)} * {p(weight)})",
    )
    return weight - rate * (direction + decay * weight)


_RULES: dict[str, Callable[..., Any]] = {
    "embedding": _embedding,
    "learned_positions": _learned_positions,
    "sinusoidal_positions": _sinusoidal_positions,
    "layer_norm": _layer_norm,
    "linear": _linear,
    "rope": _rope,
    "attention": _attention,
    "gelu": _gelu,
    "cross_entropy": _cross_entropy,
    "add": _add,
    "clip": _clip,
    "adamw": _adamw,
}
