"""Loss terms from a file, which gives them as `TERMS`: a list, or a function that makes one for a recipe."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.data import micro_batches
from tinyarith.data.batch import Batch
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.sampler import labelled
from tinyarith.errors import InputError
from tinyarith.model.config import ModelConfig
from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.text_files import read_text
from tinyarith.training.losses import Term, Values
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState
from tinyarith.training.step import loss_and_gradients
from tinyarith.training.trainer import with_noise
from tinyarith.user_code import attempt, describe_error, keep_source, run_source

_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)  # a name becomes part of a tensor's name, and of a TensorBoard tag


@dataclass(frozen=True)
class LossFile:
    """Holds the source, so that a worker process runs the same code."""

    name: str
    source: str

    @classmethod
    def read(cls, path: str | Path) -> "LossFile":
        if not str(path).endswith(".py"):
            raise InputError(f"--loss takes steps, running-sum or a FILE.py that lists its TERMS, not {path}")
        return cls(Path(path).name, read_text(Path(path)))

    @property
    def settings(self) -> dict[str, Any]:
        """What a recipe is told. A checkpoint stores only the name and the fingerprint."""
        fingerprint = hashlib.sha256("\n".join(self.source.splitlines()).encode()).hexdigest()[:16]
        return {"loss": self.name, "loss_fingerprint": fingerprint, "loss_file": self}

    @cached_property
    def _given(self) -> Any:
        keep_source(self.name, self.source)
        return run_source(self.name, self.source).get("TERMS")

    def terms(self, recipe: Recipe) -> tuple["OwnTerm", ...]:
        terms = attempt(self.name, "TERMS", lambda: self._given(recipe)) if callable(self._given) else self._given
        if not (isinstance(terms, list | tuple) and terms and all(isinstance(term, Term) for term in terms)):
            raise InputError(f"{self.name} must define TERMS, a list of instances of Term: see docs/extending.md")
        return tuple(OwnTerm(recipe, index, term) for index, term in enumerate(terms))

    def __reduce__(self) -> tuple[Any, ...]:
        return LossFile, (self.name, self.source)


class OwnTerm(Term):
    """A user's term, with its results checked and its errors reported in one line."""

    def __init__(self, recipe: Recipe, index: int, inner: Term) -> None:
        file, name, reads = recipe.loss_file, getattr(inner, "name", None), getattr(inner, "reads", None)
        if not (isinstance(name, str) and _WORD.fullmatch(name)):
            raise InputError(f"{file.name}: a term needs a `name` of letters, digits and _, not {name!r}")
        if not (isinstance(reads, list | tuple) and reads and all(isinstance(each, str) for each in reads)):
            raise InputError(f"{file.name}: {name} needs `reads`, a tuple of names such as ('blocks.0.mlp_sum',)")
        self.file, self.index, self.inner, self.name, self.reads = file, index, inner, name, tuple(reads)
        self.recipe, self.reads_prompt = recipe, inner.reads_prompt

    def __reduce__(self) -> tuple[Any, ...]:
        return _term_of, (self.recipe, self.index)  # the user's classes cannot be imported, so a worker runs the file

    def first_weights(self, config: ModelConfig, rng: np.random.Generator) -> Values:
        weights = self._call("first_weights", config, rng)
        if not isinstance(weights, dict):
            raise self._fault("must return its first weights as a dict")
        for name, weight in weights.items():
            if not _WORD.fullmatch(str(name)) or name in self.reads:
                raise self._fault(f"cannot call a weight {name!r}: use one word, which is not in its `reads`")
            if not (isinstance(weight, np.ndarray) and weight.ndim and weight.size):
                raise self._fault(f"must make its weight {name} an array with at least one axis")
        return weights

    def labels(self, problems: Any, batch: Batch) -> Array | None:
        labels = self._call("labels", problems, batch)
        if labels is not None and getattr(labels, "shape", ())[:2] != batch.tokens.shape:
            raise self._fault(f"must return labels as an array whose first two axes are {batch.tokens.shape}")
        return labels

    def loss_and_gradients(self, ops: OpTable, values: Values, batch: MicroBatch) -> tuple[Losses, Values]:
        match self._call("loss_and_gradients", ops, dict(values), batch):
            case ((loss, by_token), dict(grads)) if np.ndim(loss) == 0:
                pass
            case _:
                raise self._fault("must return Losses(loss, by_token) and a dict of gradients, with one number as loss")
        if unknown := grads.keys() - values.keys():
            raise self._fault(f"returns a gradient for {unknown.pop()}, which it neither reads nor owns")
        if missing := values.keys() - self.reads - grads.keys():
            raise self._fault(f"returns no gradient for its weight {min(missing)}")
        for name, grad in grads.items():
            if (shape := getattr(grad, "shape", None)) != values[name].shape:
                raise self._fault(f"returns a gradient of shape {shape} for {name}, which has {values[name].shape}")
        loss = array_module(values[self.reads[0]]).asarray(loss)
        # A stray float64 would widen the whole backward pass.
        return Losses(loss, by_token), {name: grad.astype(values[name].dtype) for name, grad in grads.items()}

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self.inner, method)(*arguments)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(describe_error(self.file.name, f"{self.name}.{method}", error)) from None

    def _fault(self, fault: str) -> InputError:
        return InputError(f"{self.file.name}: {self.name} {fault}")


def _term_of(recipe: Recipe, index: int) -> OwnTerm:
    return recipe.loss_file.terms(recipe)[index]


def with_loss_again(recipe: Recipe, path: str | Path | None) -> Recipe:
    """The recipe of a run that is being resumed, with the file that it began with. The file may have any name."""
    if path is None or (path == recipe.loss and recipe.loss_file):
        return recipe
    settings = LossFile.read(path).settings
    if settings["loss_fingerprint"] != recipe.loss_fingerprint:
        began = f"began with other code in {recipe.loss}" if recipe.loss else "has no loss terms of your own"
        raise InputError(f"--loss {path} contradicts the run being resumed, which {began}")
    return replace(recipe, loss_file=settings["loss_file"])


def try_terms(ops: OpTable, recipe: Recipe, state: TrainState, draws_problems: bool) -> None:
    """Go forward and back on a few problems, so that a term that cannot work is refused before the run begins."""
    terms, problems = recipe.loss_terms, recipe.data.sample()
    if {*recipe.term_weights} - {*state.weights}:
        raise InputError(f"the terms of {recipe.loss} now have other weights than those of the saved run")
    batch = labelled(recipe, problems, recipe.data.format.encode(problems))
    if batch.term_labels and not draws_problems:
        raise InputError(f"{min(batch.term_labels)} labels the text of a problem, and this run trains on other text")
    with np.errstate(all="ignore"):
        loss_and_gradients(
            ops, recipe.model_config, state.weights, micro_batches.whole(with_noise(recipe, batch, 1)), terms
        )
