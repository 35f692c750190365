"""Tools for finding out how a model computes. Each takes any Model, and whatever problems its `encode` takes.

The model is always shown the true text. The token at position t + 1 is chosen at position t, and a column of
positions is named for t.
"""

import copy
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.errors import InputError
from tinyarith.evaluation.language_model import LanguageModel
from tinyarith.evaluation.model import Model
from tinyarith.lab.charts import Heatmap, Spectrum
from tinyarith.model.calls import Forward
from tinyarith.model.config import NORMS
from tinyarith.ops import linear
from tinyarith.ops.arrays import Array
from tinyarith.ops.attention import softmax

RIDGE = 1e-3  # of the features' mean variance
_ADDED = dict(learned="position_embedding", sinusoidal="sinusoidal", place="place_sum")
_ADDED |= dict(grid="field_sum", local="field_sum")


def stream_names(model: Model) -> list[str]:
    """The residual stream as it enters the first block, and after each branch has added to it."""
    embedded = ["token_embedding", *(name for scheme, name in _ADDED.items() if model.config.uses(scheme))][-1]
    return [embedded, *(f"blocks.{i}.{branch}_sum" for i in range(model.config.depth) for branch in ("attn", "mlp"))]


def logits_of(model: Model, batch: Batch) -> Array:
    return model.logits(batch.tokens[:, :-1], None if batch.places is None else batch.places[:, :-1])


def record(model: Model, batch: Batch, names: Iterable[str]) -> dict[str, Array]:
    """The named values, each of shape (B, T, C), from one forward pass."""
    seen: dict[str, list[Array]] = {name: [] for name in ([names] if isinstance(names, str) else names)}
    logits_of(model.with_hooks({name: values.append for name, values in seen.items()}), batch)
    for name, (value,) in seen.items():
        if value.shape[:-1] != batch.tokens[:, :-1].shape:
            raise InputError(f"{name} has shape {value.shape}, and a value with one vector for each token is needed")
    return {name: value for name, (value,) in seen.items()}


def all_right(model: Model, problems: Iterable[Any]) -> float:
    """The fraction of problems in which every token that the model must write is its first choice."""
    batch = model.encode(problems)
    wrong = logits_of(model, batch).argmax(-1) != batch.tokens[:, 1:]
    return 1 - float((wrong & batch.in_accuracy[:, 1:]).any(1).mean())


def logit_lens(model: Model, problems: Iterable[Any]) -> Heatmap:
    """What the model would write if it stopped early: each stream goes straight to the final norm and the head.

    For a single problem, each cell also names the likeliest token.
    """
    batch, config, w = model.encode(problems), model.config, model.checked_weights
    counted = batch.in_accuracy[:, 1:]
    positions, chances, words = np.flatnonzero(counted.any(0)), [], []
    if not len(positions):
        raise InputError("these problems have no token to predict: a text needs at least two")
    streams = record(model, batch, stream_names(model))
    head = w["token_embedding"].T if config.tie_embeddings else w["head"]
    run = Forward(model.with_hooks({}).backend.ops, w | {"head": head})
    for stream in streams.values():
        normed = run(NORMS[config.norm], stream[:, positions], *config.norm_settings, at="final_norm")
        probs = softmax(run(linear, normed, at="head"))
        of_truth = np.take_along_axis(probs, batch.tokens[:, positions + 1, None], -1)[:, :, 0]
        chances.append(of_truth.mean(0, where=counted[:, positions]))
        words.append([_spell(model, token) for token in probs[0].argmax(-1)])
    rows, columns = list(streams), _labels(model, batch, positions)
    if len(counted) == 1:
        title = "Logit lens, shaded by the true token's probability"
        return Heatmap(title, rows, columns, {"likeliest next token": np.array(chances)}, words)
    return Heatmap("Logit lens", rows, columns, {"probability of the true next token, %": np.array(chances)})


def linear_probe(
    model: Model, fact: Callable[[Any], Any], fit_on: Iterable[Any], score_on: Iterable[Any], seed: int = 0
) -> Heatmap:
    """How often `fact(problem)` can be read from each stream, at each position that all the problems have.

    The control is the same probe, fitted to the same facts in a shuffled order.
    """
    fit_on, score_on = _listed(model, fit_on), _listed(model, score_on)
    if set(map(str, fit_on)) & set(map(str, score_on)):
        raise InputError("a probe must be scored on other problems than those it is fitted on")
    batches = model.encode(fit_on), model.encode(score_on)
    classes, truth = np.unique([str(fact(problem)) for problem in fit_on + score_on], return_inverse=True)
    if not 2 <= len(classes) <= len(fit_on):
        raise InputError(f"the fact has {len(classes):,} values: it needs two or more, and as many problems to fit on")
    fit, scored = (record(model, batch, stream_names(model)) for batch in batches)
    known, wanted = np.split(truth, [len(fit_on)])
    positions, panels = range(min(batch.lengths.min() for batch in batches) - 1), {}
    for panel, labels in {"probe": known, "shuffled": np.random.default_rng(seed).permutation(known)}.items():
        read = [[_read(fit[name][:, t], labels, scored[name][:, t]) for t in positions] for name in fit]
        panels[panel] = (np.array(read) == wanted).mean(-1)
    return Heatmap("Linear probe: % read correctly", list(fit), _labels(model, batches[1], positions), panels)


def _read(known: Array, labels: Array, unknown: Array) -> Array:
    """Fit ridge regression from `known` to one-hot labels, and return its best label for each row of `unknown`."""
    centre, one_hot = known.mean(0, np.float64), np.eye(labels.max() + 1)[labels]
    x = known - centre
    ridge = (RIDGE * x.var(0).mean() + 1e-12) * len(x) * np.eye(x.shape[1])
    matrix = np.linalg.solve(x.T @ x + ridge, x.T @ one_hot)
    return ((unknown - centre) @ matrix + one_hot.mean(0)).argmax(-1)


def ablate(model: Model, name: str, head: int | None = None, mean_of: Iterable[Any] | None = None) -> Model:
    """The model with one value set to zero, or to its mean at each position over the problems `mean_of`.

    With `head`, the value is an attention's output, such as blocks.0.attn, and only that head's part is replaced.
    """
    if head is not None and not (name.endswith(".attn") and head in range(model.config.heads)):
        raise InputError(f"head is from 0 to {model.config.heads - 1}, and goes with a name such as blocks.0.attn")
    size = model.config.head_width
    part = slice(None) if head is None else slice(head * size, (head + 1) * size)
    if mean_of is None:
        return model.with_hooks({name: lambda value: value[..., part].fill(0)})
    batch = model.encode(mean_of)
    values = record(model, batch, [name])[name][:, : batch.lengths.max() - 1, part]
    real = (np.arange(values.shape[1]) < batch.lengths[:, None] - 1)[:, :, None]
    # The last row, the mean of all positions, serves for a text that is longer than any of these.
    means = np.vstack([values.mean(0, where=real), values.mean((0, 1), where=real)])

    def replace(value: Array, positions: Array) -> None:
        value[..., part] = means[np.minimum(positions, len(means) - 1)]

    return model.with_hooks({name: replace})


def ablations(model: Model, problems: Iterable[Any], mean_of: Iterable[Any]) -> Heatmap:
    """`all_right` with each head and each MLP ablated in turn, to zero and to its mean."""
    problems, layers = _listed(model, problems), range(model.config.depth)
    parts: list[tuple[str, int | None]] = [*(("attn", head) for head in range(model.config.heads)), ("mlp.down", None)]
    panels = {}
    for panel, averaged in {"zero": None, "mean": _listed(model, mean_of)}.items():
        without = [[ablate(model, f"blocks.{i}.{name}", head, averaged) for name, head in parts] for i in layers]
        panels[panel] = np.array([[all_right(each, problems) for each in row] for row in without])
    columns = ["MLP" if head is None else f"head {head}" for _, head in parts]
    title = f"Ablation: % of problems right, from {all_right(model, problems):.0%} with nothing ablated"
    return Heatmap(title, [f"block {i}" for i in layers], columns, panels)


def patch(model: Model, name: str, position: int, values: Array) -> Model:
    """The model with the value `name`, at one position, replaced by `values`: one vector, or one for each problem."""

    def replace(value: Array, positions: Array) -> None:
        if value.ndim != 3 or np.shape(values) not in (value.shape[2:], value.shape[::2]):
            raise InputError(f"{name} has shape {value.shape}, so values of shape {np.shape(values)} cannot patch it")
        value[:, positions == position] = np.asarray(values)[..., None, :]

    return model.with_hooks({name: replace})


def activation_patching(
    model: Model, problems: Iterable[Any], donors: Iterable[Any], names: Sequence[str] = ()
) -> Heatmap:
    """Run each problem with one vector taken from its donor's run, and see how far the output follows the donor.

    The output is the first token that the two should write differently. Its measure is the logit of the donor's token
    less that of the problem's own: 0% is the problem's own run, and 100% is the donor's.
    """
    batch, donor = model.encode(problems), model.encode(donors)
    if not np.array_equal(batch.lengths, donor.lengths):
        raise InputError("patching needs one donor for each problem, whose text has as many tokens")
    differs = ((batch.tokens != donor.tokens) & batch.in_accuracy & donor.in_accuracy)[:, 1:]
    if not differs.any(1).all():
        raise InputError(f"problem {differs.any(1).argmin()} and its donor should write the same: change one")
    rows, at = np.arange(len(differs)), differs.argmax(1)

    def lead(logits: Array) -> float:
        return (logits[rows, at, donor.tokens[rows, at + 1]] - logits[rows, at, batch.tokens[rows, at + 1]]).mean()

    own, theirs = lead(logits_of(model, batch)), lead(logits_of(model, donor))
    if theirs <= own:
        raise InputError("the model does not favour the donors' tokens more on the donors, so there is nothing to move")
    taken, positions = record(model, donor, names or stream_names(model)), range(at.max() + 1)
    patched = (patch(model, name, t, taken[name][:, t]) for name, t in itertools.product(taken, positions))
    moved = (np.array([lead(logits_of(each, batch)) for each in patched]) - own) / (theirs - own)
    panels = {"% of the way to the donor's output": moved.reshape(len(taken), -1)}
    return Heatmap("Activation patching", list(taken), _labels(model, batch, positions), panels)


def fourier_spectrum(model: Model, tokens: Sequence[int]) -> Spectrum:
    """The spectrum of these tokens' embeddings, taken in order round a circle. For the digits, pass `range(10)`."""
    power = (abs(_waves(model, tokens)) ** 2).sum(1)
    power[0] = 0  # the mean
    power[1 : (len(tokens) + 1) // 2] *= 2  # these stand for frequency -k as well
    return Spectrum(power / (power.sum() or 1))


def keep_frequencies(model: Model, tokens: Sequence[int], frequencies: Collection[int]) -> Model:
    """A copy in which these tokens' embeddings have only their mean and these frequencies. A tied head changes too."""
    waves, table = _waves(model, tokens), model.checked_weights["token_embedding"].copy()
    if not set(frequencies) <= set(range(len(waves))):
        raise InputError(f"{len(tokens)} tokens have the frequencies 1 to {len(waves) - 1}")
    kept = np.isin(np.arange(len(waves)), [0, *frequencies])
    table[list(tokens)] = np.fft.irfft(waves * kept[:, None], len(tokens), axis=0)
    filtered = copy.copy(model)
    filtered.weights = model.weights | {"token_embedding": table}
    return filtered


def _waves(model: Model, tokens: Sequence[int]) -> Array:
    ids, count = np.asarray(tokens), model.config.vocab_size
    if ids.ndim != 1 or len(ids) < 2 or not np.isin(ids, range(count)).all():
        raise InputError(f"tokens are two or more ids below {count:,}, such as range(10)")
    return np.fft.rfft(model.checked_weights["token_embedding"][ids.astype(int)].astype(float), axis=0)


def _listed(model: Model, problems: Iterable[Any]) -> list[Any]:
    """Parse typed problems, so that `12 + 3` equals `12+3`. The texts of a Hugging Face model stay as they are."""
    given = [problems] if isinstance(problems, str) else list(problems)
    return given if isinstance(model, LanguageModel) else list(map(model.accept, given))


def _labels(model: Model, batch: Batch, positions: Iterable[int]) -> list[str]:
    """Each position, with its token if that is the same in every problem."""
    tokens = {t: set(batch.tokens[:, t].tolist()) for t in positions}
    return [f"{t}:{_spell(model, min(found))}" if len(found) == 1 else str(t) for t, found in tokens.items()]


def _spell(model: Model, token: int) -> str:
    return ascii(model.token_text(token))[1:-1].replace(" ", "_")
