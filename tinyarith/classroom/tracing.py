"""Running one real training step, and keeping all that passed through it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.classroom.auditing import checks, page, text
from tinyarith.classroom.auditing.arithmetic import Working, explain
from tinyarith.classroom.auditing.cells import find_cell
from tinyarith.classroom.auditing.record import Record
from tinyarith.classroom.auditing.rows import model_rows
from tinyarith.classroom.auditing.term_rows import RecordedTerm, with_term_rows
from tinyarith.classroom.auditing.update_rows import record_step
from tinyarith.classroom.forward_trace import ForwardTrace, trace_forward
from tinyarith.data import micro_batches
from tinyarith.data.sampler import labelled
from tinyarith.errors import InputError
from tinyarith.evaluation.language_model import LanguageModel
from tinyarith.evaluation.model import Model
from tinyarith.introspection.hooks import Seen, hooked
from tinyarith.introspection.traced import Call, traced
from tinyarith.ops.arrays import Array
from tinyarith.storage.checkpoint import Checkpoint, load_checkpoint
from tinyarith.storage.pretrained import base_of
from tinyarith.storage.tensor_file import check_tensor_output, write_tensors
from tinyarith.tasks.recipes import loss_settings
from tinyarith.training import step
from tinyarith.training.footprint import activations_per_token
from tinyarith.training.recipe import Recipe
from tinyarith.training.trainer import with_noise
from tinyarith.util.outputs import write_output

MOST_NUMBERS = 2 * 10**8  # of the forward pass. A trace keeps them all, and as many gradients.
log = logging.getLogger(__name__)


class Trace(Record):
    """One training step. `trace["blocks.0.attn"]["probs"]` is an array, and each part of that displays itself."""

    def __getitem__(self, op: str) -> "OpenedOp":
        self.rows_of(op)
        return OpenedOp(self, op)

    def __repr__(self) -> str:
        return "\n".join([*text.heading(self), "", *text.listing(self)])

    def _repr_html_(self) -> str:
        attention = [row.name for row in self.rows if row.name.endswith(".attn")][:1]
        return page.table(self) + "".join(self[name]._repr_html_() for name in attention)

    def check(self) -> list[checks.Finding]:
        """Test every backward against finite differences, on this step's input."""
        return checks.check_backward(self)

    def tensors(self) -> dict[str, Array]:
        tokens, targets, loss_weights, *_ = self.micro_batch
        found = dict(tokens=tokens, targets=targets, loss_weights=loss_weights, logits=self.logits)
        found["loss"] = np.asarray(self.loss, self.tensors_of("loss")["loss"].values.dtype)
        for row in self.rows:
            prefix = "" if row.direction == "update" else f"{row.direction}.{row.name}."
            found |= {prefix + tensor.name: tensor.values for tensor in row.tensors}
        return found

    def save(self, path: str | Path) -> None:
        check_tensor_output(Path(path), "trace")
        write_tensors(Path(path), self.tensors(), {"problems": " ".join(map(str, self.problems))})

    def save_html(
        self,
        path: str | Path,
        op: str | None = None,
        at: str | None = None,
        *,
        command: page.Command = page.IN_PYTHON,
        book: str | None = None,
    ) -> None:
        """The page opens at the cell `at` of `op`. It offers `command` to explain a cell, and links back to `book`."""
        if op:
            self.rows_of(op)
        chosen = find_cell(self, op, at) if op and at else None
        write_output(Path(path), page.KIND, page.page(self, op, chosen, command=command, book=book).encode("utf-8"))


@dataclass(frozen=True, repr=False)
class OpenedOp:
    """One op of a trace, forward and backward."""

    trace: Trace
    name: str

    def __getitem__(self, tensor: str) -> Array:
        cell = find_cell(self.trace, self.name, tensor)
        return cell.tensor.values

    def keys(self) -> list[str]:
        return list(self.trace.tensors_of(self.name))

    def explain(self, at: str) -> Working:
        """The arithmetic behind one number, such as "probs[0,1,8,3]"."""
        return explain(self.trace, self.name, find_cell(self.trace, self.name, at))

    def __repr__(self) -> str:
        return "\n".join(text.opened(self.trace, self.name))

    def _repr_html_(self) -> str:
        return page.framed(page.page(self.trace, only=[self.name]))


@overload
def trace(problems: str | Sequence[str], model: LanguageModel) -> ForwardTrace: ...  # type: ignore[overload-overlap]
@overload
def trace(
    problems: str | Sequence[str],
    model: Model | Recipe | Checkpoint | str | Path | None = None,
    *,
    ops: str | Path | None = None,
    completions: Sequence[str] | None = None,
    loss: str | Path | None = None,
) -> Trace: ...
def trace(
    problems: str | Sequence[str],
    model: Model | Recipe | Checkpoint | str | Path | None = None,
    *,
    ops: str | Path | None = None,
    completions: Sequence[str] | None = None,
    loss: str | Path | None = None,
) -> Trace | ForwardTrace:
    """Run the problems' training text, as one batch, through one step on the readable ops. The model is not changed.

    `model` is a model, the name of one, or a recipe for fresh weights. `ops` is as for `fit`.
    `completions` has one text for each prompt of a task of your own. Without it they are looked up in the data.
    `loss` is a file of further loss terms. A model does not hold their weights, so they have their first ones.
    A Hugging Face model takes text, and its trace holds only the forward pass.
    """
    if isinstance(model, LanguageModel):
        if ops or completions or loss:
            raise InputError("a Hugging Face model is traced on the readable ops, and on text alone")
        return trace_forward(problems, model)
    backend = _backend(model, ops)
    checkpoint = _with_loss(_checkpoint(model, backend), loss)
    (recipe, weights, _), hooks = checkpoint, model.hooks if isinstance(model, Model) else ()
    if base_of(recipe):
        raise InputError(
            "a Hugging Face model has no audit: in Python, trace(text, load(model)) keeps its forward pass"
        )
    backend.check_computes(recipe)
    texts = [problems] if isinstance(problems, str) else problems
    given: Sequence[str | None] = [completions] if isinstance(completions, str) else completions or [None] * len(texts)
    if len(given) != len(texts):
        raise InputError(f"give one --completion for each prompt: there are {len(given)} for {len(texts)}")
    accepted = [recipe.data.read(str(each), completion) for each, completion in zip(texts, given, strict=True)]
    if not accepted:
        raise InputError("a trace needs at least one problem")
    gathered = recipe.data.gather(accepted)
    batch = labelled(recipe, gathered, recipe.data.format.encode(gathered))
    if batch.tokens.size * activations_per_token(recipe.model_config, batch.tokens.shape[1]) > MOST_NUMBERS:
        raise InputError(f"{len(accepted):,} problems on this model make too many numbers to keep: audit fewer")

    # Unlike training, this skips nothing: the batch is not split, and the prompt's positions are all worked out.
    whole, calls, replaced = micro_batches.whole(with_noise(recipe, batch, 1)), list[Call](), Seen()
    table = traced(hooked(backend.ops, hooks, replaced), calls)
    cross_entropy, *further = recipe.loss_terms
    terms, config = [RecordedTerm(term, backend.ops) for term in further], recipe.model_config

    def accumulate(gradients: step.Gradients, *rest: Any) -> Any:
        recording: Any = gradients
        return step.accumulate(partial(recording, terms=(cross_entropy, *terms)), *rest)

    with np.errstate(all="ignore"):
        grads, updates = record_step(table, backend.optim, recipe, weights, whole, accumulate)
        rows = [*with_term_rows(list(model_rows(calls, config, replaced)), terms, config), *updates]
    return Trace(accepted, checkpoint, backend, whole, batch.lengths, calls, rows, grads, terms)


def _with_loss(checkpoint: Checkpoint, loss: str | Path | None) -> Checkpoint:
    recipe = checkpoint.recipe
    if loss:
        return checkpoint._replace(recipe=replace(recipe, **loss_settings(loss)))
    if recipe.loss and not recipe.loss_file:
        log.warning(f"this step leaves out the loss terms of {recipe.loss}: pass it with --loss, or loss= in Python")
        return checkpoint._replace(recipe=replace(recipe, loss="", loss_fingerprint=""))
    return checkpoint


def _checkpoint(model: Any, backend: Backend) -> Checkpoint:
    if isinstance(model, Recipe):
        return Checkpoint(recipe := backend.adopt(model), backend.first_weights(recipe))
    if isinstance(model, Model):
        return model.checkpoint
    return model if isinstance(model, Checkpoint) else load_checkpoint(model)


def _backend(model: Any, folder: str | Path | None) -> Backend:
    if folder is None:
        return model.backend.readable if isinstance(model, Model) else Backend()
    from tinyarith.classroom.student_backend import StudentBackend

    if isinstance(model, Model) and model.hooks:
        raise InputError("these hooks were set on the model's own ops: pass ops= to load, and then call with_hooks")
    return StudentBackend.open(Path(folder))
