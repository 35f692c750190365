"""Two tests of a recorded step: its backward against finite differences, and its ops against another table's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.classroom import gradient_check
from tinyarith.classroom.auditing.record import Record, RecordedOp
from tinyarith.classroom.auditing.term_rows import RecordedTerm
from tinyarith.classroom.auditing.update_rows import record_step
from tinyarith.classroom.gradient_check import check_gradients, check_op, in_float64
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.introspection.compare import Difference, differences, relative_error
from tinyarith.introspection.joins import Joining, Joins
from tinyarith.model import transformer
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.optim.table import OptimTable
from tinyarith.training.losses import LOGITS, OF_A_TERM, Term
from tinyarith.training.step import loss_and_gradients, span_of

# For float32 results, as a fraction of a tensor's largest value. A GPU may round a product's factors to 10 bits.
TOLERANCE = {"cpu": 2e-4, "gpu": 2e-3}
WHOLE_MODEL = "whole model"
TERM_NUDGE = 0.03  # of the usual one, since a penalty such as a square root bends sharply near 0


class Finding(NamedTuple):
    name: str
    part: str  # a gradient's name, or the pass
    error: float
    passed: bool
    failure: str = ""  # if the op raised an exception


def check_backward(record: Record) -> list[Finding]:
    """Check each loss term and each op alone, in the order of the backward pass. Then check how they are joined."""
    ops, findings = record.backend.ops, []
    inputs = {call.name: call.inputs for call in record.calls if call.direction == "forward"}
    with np.errstate(all="ignore"):
        for term in record.terms:
            findings += [Finding(OF_A_TERM + term.name, f"d{r.name}", r.error, r.passed) for r in _check_term(term)]
        for call in record.calls:
            if call.direction == "backward" and call.op != "add":
                results = check_op(call.own or getattr(ops, call.op), inputs[call.name])
                named = zip(call.readable.SPEC.gradients, results, strict=True)
                findings += [Finding(call.name, name, result.error, result.passed) for name, result in named]
        return findings + [Finding(WHOLE_MODEL, f"grad.{r.name}", r.error, r.passed) for r in _whole_model(record)]


def _check_term(recorded: RecordedTerm) -> list[gradient_check.Agreement]:
    """Its weights are moved a little first: with weights of zero, a wrong gradient of zero would pass."""
    term, rng, values = recorded.term, np.random.default_rng(0), _exact(recorded.values)
    values |= {name: x + 0.1 * rng.standard_normal(x.shape) for name, x in values.items() if name not in term.reads}

    def run(nudges: Weights) -> tuple[Any, Weights]:
        nudged = {name: x + TERM_NUDGE * nudges[name] for name, x in values.items()}
        return term.loss_and_gradients(recorded.ops, nudged, recorded.batch)

    none = {name: np.zeros_like(x) for name, x in values.items()}
    grads = {name: TERM_NUDGE * grad for name, grad in run(none)[1].items()}
    return check_gradients(lambda nudges: run(nudges)[0].loss, none, grads) if grads else []


class _RandomSum(Term):
    """A trained model's loss is too flat to measure. This is a random weighting of all that the terms read."""

    name = "random_sum"

    def __init__(self, reads: tuple[str, ...]) -> None:
        self.reads = reads

    def loss_and_gradients(self, ops: OpTable, values: Weights, batch: MicroBatch) -> tuple[Losses, Weights]:
        rng = np.random.default_rng(0)
        dvalues = {name: rng.standard_normal(x.shape) for name, x in values.items()}
        loss: Any = sum((values[name] * dvalues[name]).sum() for name in values)
        return Losses(loss, batch.loss_weights), dvalues


def _whole_model(record: Record) -> list[gradient_check.Agreement]:
    ops, config, batch = record.backend.ops, record.checkpoint.recipe.model_config, record.micro_batch
    term = _RandomSum((LOGITS, *(name for each in record.terms for name in each.reads)))

    def loss(weights: Weights) -> Array:
        joins = Joins(frozenset(term.reads))
        joining: Any = Joining(ops, joins)
        transformer.forward(joining, config, weights, batch.tokens, span_of(batch), batch.places)
        return term.loss_and_gradients(ops, {name: joins.values[name] for name in term.reads}, batch)[0].loss

    weights = _exact(record.checkpoint.weights)
    return check_gradients(loss, weights, loss_and_gradients(ops, config, weights, batch, (term,))[1], directions=2)


def compare(record: Record, other: Backend) -> list[Finding]:
    """Each op gets the recorded inputs, so an error shows where it is made, and nowhere after."""
    table = other.inference_ops(record.checkpoint.recipe) if other.device == "gpu" else other.ops
    with np.errstate(all="ignore"):
        found = [
            (each.call.name, each.call.direction, _on_a_fair_scale(record, each), each.failure)
            for each in differences(record.calls, record.backend.ops, table)
        ]
        if record.backend.optim != other.optim:
            found += [(name, "update", error, "") for name, error in _update_errors(record, other)]
    limit = TOLERANCE[other.device]
    return [Finding(name, part, error, error <= limit, failure) for name, part, error, failure in found]


def _on_a_fair_scale(record: Record, difference: Difference) -> float:
    """Where a model is sure and right, its loss is mostly rounding. So the loss is measured against 1 at least."""
    call, error, _ = difference
    if call.op != "cross_entropy" or not np.isfinite(error):
        return error
    unit = 1.0 if call.direction == "forward" else record.micro_batch.loss_weights.max()
    return error * min(1.0, float(abs(call.outputs[0]).max() / unit))


def _update_errors(record: Record, other: Backend) -> Iterator[tuple[str, float]]:
    """Updates are compared in float64, since a first step moves a weight by little more than float32's rounding."""
    weights, mine = _exact(record.checkpoint.weights), record.backend.optim

    def rows_with(optim: OptimTable) -> list[RecordedOp]:
        given = (other.ops, optim, record.checkpoint.recipe, weights, record.micro_batch)
        return record_step(*given, accumulate=lambda *_: ([], _exact(record.grads)))[1]

    clip, *_ = rows_with(other.optim._replace(clip=mine.clip))
    _, *updates = rows_with(mine._replace(clip=other.optim.clip))
    for found, expected in zip([clip, *updates], rows_with(other.optim), strict=True):
        pairs = zip(_changes(found, weights), _changes(expected, weights), strict=True)
        yield found.name, max(relative_error(*pair) for pair in pairs)


def _changes(row: RecordedOp, weights: Weights) -> list[Array]:
    before = {f"new.{name}": weight for name, weight in weights.items()}
    return [tensor.values - before.get(tensor.name, 0) for tensor in row.having("output")]


def _exact(tensors: Weights) -> Weights:
    return {name: in_float64(tensor) for name, tensor in tensors.items()}
