"""Telling whether today's code computes what made a record.

A fingerprint is a few numbers from a short run of the record's recipe, on a narrow model in float64: a weighted sum of
all that training changed, and what the model then makes of some held-out problems. Refactoring the code leaves these
numbers alone. A change in what an op, optimiser, schedule, format, split or decoder computes changes them.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.errors import DivergedError
from tinyarith.evaluation.scoring import Predictor
from tinyarith.introspection.compare import noise
from tinyarith.lab.own_ops import backend_of
from tinyarith.lab.records import Record, key_of
from tinyarith.tasks.recipes import make_recipe
from tinyarith.training import loop
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import RunState

TOLERANCE = 1e-5
STEPS, WARMUP_STEPS, PROBLEMS = 12, 3, 5  # enough to pass the first change of the replay pool, and for each operator
# A record of release 0.1 has no fingerprint. It is valid while these recipes compute what they did in that release.
_RELEASED: list[tuple[dict, list[float]]] = [
    (
        dict(preset="multiply", positions="learned+sinusoidal+rope+alibi+place"),
        2 * [0.41645949, 3.03684668, 46.6625629, 988816410],
    ),
    (dict(preset="quick", optimizer="muon"), 2 * [0.326028477, 1.54241597, 34.2255365, 1764224600]),
    (dict(preset="any-length"), 2 * [-1.85170275, 2.78608654, 2.64963957, 1352342740]),
]
_known: dict[str, list[float]] = {}


def is_current(record: Record, recipe: Recipe) -> bool:
    """Whether today's code would train this run as it was trained."""
    if "fingerprint" in record:
        return _agree(record["fingerprint"], fingerprint(recipe))
    return _computes_as_released()


@cache
def _computes_as_released() -> bool:
    return all(_agree(then, fingerprint(make_recipe(**settings))) for settings, then in _RELEASED)


def fingerprint(recipe: Recipe) -> list[float]:
    """It is the same for every seed, and covers the readable and the fast ops. GPU kernels have their own tests."""
    short = replace(recipe, seed=0, max_steps=STEPS, warmup_steps=WARMUP_STEPS, batch_size=PROBLEMS, eval_every=0)
    short = replace(short, layers=min(recipe.layers, 2), width=4 * recipe.heads, learning_rate=1e-2, weight_decay=0.1)
    if (key := key_of(short.settings())) not in _known:
        _known[key] = []
        with suppress(DivergedError):
            backend = backend_of(short)
            _known[key] = [*_short_run(short, backend.readable), *_short_run(short, backend)]
    return _known[key]


@np.errstate(all="ignore")
def _short_run(recipe: Recipe, backend: Backend) -> list[float]:
    recipe = backend.adopt(recipe)
    first = {name: weight.astype(np.float64) for name, weight in backend.first_weights(recipe).items()}
    loop.train(state := RunState.fresh(recipe, first), backend, loop.Callbacks())
    weights = state.train_state.weights
    change = np.concatenate([(weights[name] - first[name]).ravel() for name in sorted(first)])
    problems = recipe.data.held_out(2)
    answers = Predictor.of(backend, recipe, {name: weights[name] for name in first}).answer(problems)
    marked = json.dumps([[str(problem), str(problem.answer)] for problem in problems]).encode()
    margins = np.nan_to_num(answers.margins, posinf=0).sum(dtype=np.float64)
    numbers = [change @ noise(change.shape), np.linalg.norm(change), margins, zlib.crc32(marked)]
    return [float(f"{number:.9g}") if np.isfinite(number) else 0.0 for number in numbers]


def _agree(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=TOLERANCE, atol=TOLERANCE)
