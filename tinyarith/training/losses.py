"""The loss is a sum of terms. The first is cross-entropy, and a task or a user's file may add others.

A term reads values of the forward pass by the names that hooks use, and may own weights. It returns its loss, and the
gradient of that loss with respect to each of them. The backward pass adds a value's gradient in where it meets it.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable

Values = dict[str, Any]  # by name, such as blocks.0.attn.probs
LOGITS = "head"
OF_A_TERM = "loss."  # a run keeps a term's weight as loss.TERM.WEIGHT


class Term(ABC):
    name: str
    reads: tuple[str, ...]
    reads_prompt = True  # if no term does, the last block skips the positions that predict no part of the answer

    @abstractmethod
    def loss_and_gradients(self, ops: OpTable, values: Values, batch: MicroBatch) -> tuple[Losses, Values]:
        """`values` holds what it reads, and its weights. Their gradients come back under the same names.

        Weight each position by `batch.loss_weights`, so that the losses of the micro-batches add up.
        """

    def first_weights(self, config: ModelConfig, rng: np.random.Generator) -> Values:
        return {}

    def labels(self, problems: Any, batch: Batch) -> Array | None:
        """(B, L, ...): what it must be told of each token. A micro-batch brings its part as `batch.labels`."""
        return None

    @property
    def prefix(self) -> str:
        return f"{OF_A_TERM}{self.name}."


class CrossEntropy(Term):
    name, reads, reads_prompt = "cross_entropy", (LOGITS,), False

    def loss_and_gradients(self, ops: OpTable, values: Values, batch: MicroBatch) -> tuple[Losses, Values]:
        losses, saved = ops["loss"].cross_entropy.forward(values[LOGITS], batch.targets, batch.loss_weights)
        return losses, {LOGITS: ops["loss"].cross_entropy.backward(1.0, saved)}


CROSS_ENTROPY = CrossEntropy()


class SummedLosses(Losses):
    """`loss` is the sum of several terms. `by_token` is the cross-entropy alone."""

    by_term: Values


def sum_terms(
    ops: OpTable, terms: tuple[Term, ...], values: Values, w: Weights, batch: MicroBatch
) -> tuple[Losses, Values, Weights]:
    """The whole loss, its gradient with respect to each value that a term read, and those of the terms' weights."""
    each, dvalues, grads = dict[str, Losses](), Values(), Weights()
    of_terms, labels = [name for name in w if name.startswith(OF_A_TERM)], batch.term_labels or {}
    for term in terms:
        own = {name.removeprefix(term.prefix): w[name] for name in of_terms if name.startswith(term.prefix)}
        told = batch._replace(labels=labels[term.name]) if term.name in labels else batch
        each[term.name], found = term.loss_and_gradients(ops, {name: values[name] for name in term.reads} | own, told)
        for name, grad in found.items():
            if name in own:
                grads[term.prefix + name] = grad
            else:
                dvalues[name] = dvalues[name] + grad if name in dvalues else grad
    first, *others = each.values()
    summed = SummedLosses(sum((losses.loss for losses in others), first.loss), first.by_token)
    summed.by_term = {name: losses.loss for name, losses in each.items()}
    return summed, dvalues, grads


def model_weights(weights: Weights) -> Weights:
    """Without those of the terms, which a model does not need in order to answer."""
    return {name: weight for name, weight in weights.items() if not name.startswith(OF_A_TERM)}
