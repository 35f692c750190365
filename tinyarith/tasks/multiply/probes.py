"""Loss terms that teach long multiplication to a model that writes only the product.

The position that predicts the product's digit k is made to hold the steps of column k. For 47 * 86 and k = 1:

    products      a[i] * b[k - i], for each digit i of a      7 * 8 = 56 and 4 * 6 = 24
    column sum    their sum                                   80
    running sum   the column sum + the carry into it          84, whose last digit is the one to write
    carry         running sum // 10                           8

These are labels for training. The model never reads them, and it answers without the probes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.data.problems import Ints, Problems
from tinyarith.data.widths import digits_at
from tinyarith.errors import InputError
from tinyarith.ops.arrays import Array
from tinyarith.terms.probe import Probe
from tinyarith.training.recipe import Recipe

SCALE = 30  # a sum is divided by this, so that its squared error starts at about the size of a cross-entropy


class Columns(NamedTuple):
    products: Ints  # (B, n + m, n)
    sums: Ints  # (B, n + m)
    running_sums: Ints  # (B, n + m)


def columns(problems: Problems, n: int, m: int) -> Columns:
    a, b = digits_at(problems.a, range(n)), digits_at(problems.b, range(m))
    products = np.zeros((len(problems), n + m, n), np.int64)
    for i in range(n):
        products[:, i : i + m, i] = a[:, i, None] * b
    sums = products.sum(-1)
    running_sums = sums.copy()
    for k in range(1, n + m):
        running_sums[:, k] += running_sums[:, k - 1] // 10
    return Columns(products, sums, running_sums)


def probes_for_steps(recipe: Recipe) -> list[Probe]:
    """One step for each block. A probe reads the stream through the norm that follows the block."""
    n, m = _widths(recipe)
    streams = [*(f"blocks.{layer}.attn_norm" for layer in range(1, recipe.layers)), "final_norm"]
    first, second, last = streams[0], streams[:2][-1], streams[-1]
    probe, label = partial(Probe, reads_prompt=False), partial(_of_columns, n, m)
    return [
        probe("products", first, label(lambda c: _digits(c.products)), classes=10, outputs=2 * n, strength=2),
        probe("sum_digits", second, label(lambda c: _digits(c.sums[..., None])), classes=10, outputs=2, strength=2),
        probe("sum", second, label(lambda c: c.sums / SCALE)),
        probe("carry", last, label(lambda c: c.running_sums // 10 % 10), classes=10),
    ]


def probes_for_running_sum(recipe: Recipe) -> list[Probe]:
    """As Bai et al. (arXiv 2510.00184) have it: two heads of the last block each predict the running sum."""
    label, D = _of_columns(*_widths(recipe), lambda c: c.running_sums / SCALE), recipe.model_config.head_width
    probe = partial(Probe, at=f"blocks.{recipe.layers - 1}.attn", label=label, strength=0.5, reads_prompt=False)
    return [probe(f"head_{h}", channels=slice(h * D, (h + 1) * D)) for h in range(min(2, recipe.heads))]


def _digits(numbers: Ints) -> Ints:
    return np.concatenate([numbers % 10, numbers // 10 % 10], -1)


def _of_columns(n: int, m: int, pick: Callable[[Columns], Array]) -> Callable[[Problems, Batch], Array]:
    """Puts each column's label on the position that predicts the column's digit."""

    def label(problems: Problems, batch: Batch) -> Array:
        assert batch.places is not None
        picked, next_place = pick(columns(problems, n, m)), np.roll(batch.places * batch.in_loss, -1, 1)
        labels = picked[np.arange(len(problems))[:, None], next_place - 1].astype(np.float32)
        labels[next_place == 0] = np.nan
        return labels

    return label


def _widths(recipe: Any) -> tuple[int, int]:
    if recipe.task != "multiply" or recipe.format not in ("direct", "reversed"):
        raise InputError(f"--loss {recipe.loss} is for --task multiply, with --format reversed or direct")
    n, m = map(max, zip(*recipe.data.trained_widths, strict=True))
    return n, m
