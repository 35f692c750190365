"""The training step. The CPU, the GPU's graph, a student's ops and the audit all run this one function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tinyarith.data.micro_batches import MicroBatch
from tinyarith.model import transformer
from tinyarith.model.block import Span
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.optim.spec import Settings
from tinyarith.training.losses import CROSS_ENTROPY, LOGITS, Term, sum_terms

if TYPE_CHECKING:
    from tinyarith.training.recipe import Recipe
    from tinyarith.training.state import TrainState

Gradients = Callable[[Weights, MicroBatch], tuple[Losses, Weights]]


class StepOps(NamedTuple):
    """The four parts of a step. A back end may supply a faster version of any of them."""

    model: OpTable
    accumulate: Callable[[Gradients, Weights, list[MicroBatch]], tuple[list[Losses], Weights]]
    clip: Callable[[Weights, float], tuple[Weights, Any]]
    update: Callable[[Recipe, TrainState, Weights, Settings], None]


def train_step(
    ops: StepOps, recipe: Recipe, state: TrainState, micro_batches: list[MicroBatch], settings: Settings
) -> tuple[list[Losses], Any]:
    """Forward, backward, clip, update."""
    forward_and_backward = partial(loss_and_gradients, ops.model, recipe.model_config, terms=recipe.loss_terms)
    losses, grads = ops.accumulate(forward_and_backward, state.weights, micro_batches)
    grads, grad_norm = ops.clip(grads, recipe.clip_norm)
    ops.update(recipe, state, grads, settings)
    return losses, grad_norm


def loss_and_gradients(
    ops: OpTable, config: ModelConfig, w: Weights, batch: MicroBatch, terms: tuple[Term, ...] = (CROSS_ENTROPY,)
) -> tuple[Losses, Weights]:
    if terms != (CROSS_ENTROPY,):
        return _with_further_terms(ops, config, w, batch, terms)
    logits, saved = transformer.forward(ops, config, w, batch.tokens, span_of(batch), batch.places)
    losses, saved_loss = ops["loss"].cross_entropy.forward(logits, batch.targets, batch.loss_weights)
    dlogits = ops["loss"].cross_entropy.backward(1.0, saved_loss)
    return losses, transformer.backward(ops, config, dlogits, saved)


def span_of(batch: MicroBatch) -> Span:
    return Span(batch.first, seeds=batch.seeds, dropout=batch.dropout)


def _with_further_terms(
    ops: OpTable, config: ModelConfig, w: Weights, batch: MicroBatch, terms: tuple[Term, ...]
) -> tuple[Losses, Weights]:
    """The same, on a table that keeps the values that the terms read, and adds their gradients in on the way back."""
    from tinyarith.introspection.joins import Joining, Joins

    joins = Joins(frozenset(name for term in terms for name in term.reads) - {LOGITS})
    joining: Any = Joining(ops, joins)
    joins.values[LOGITS], saved = transformer.forward(joining, config, w, batch.tokens, span_of(batch), batch.places)
    joins.check_all_found()
    losses, joins.dvalues, term_grads = sum_terms(ops, terms, joins.values, w, batch)
    grads = transformer.backward(joining, config, joins.dvalues.pop(LOGITS), saved)
    joins.check_all_joined()
    return losses, grads | term_grads


def accumulate(
    gradients: Gradients, weights: Weights, micro_batches: list[MicroBatch], map: Callable[..., Iterable[Any]] = map
) -> tuple[list[Losses], Weights]:
    """Gradient accumulation. The sum is taken in order, so a `map` that uses threads changes no bit."""
    all_losses, total = [], Weights()
    for losses, grads in map(partial(gradients, weights), micro_batches):
        all_losses.append(losses)
        total = {name: total[name] + grad for name, grad in grads.items()} if total else grads
    return all_losses, total


def update(
    optimizers: Mapping[str, Callable[..., None]], recipe: Recipe, state: TrainState, grads: Weights, settings: Settings
) -> None:
    undecayed = settings._replace(decay=0.0)
    for name, (optimizer, moments, decays) in recipe.update_rules.items():
        own_moments = (state.moments[moment][name] for moment in moments)
        optimizers[optimizer](state.weights[name], grads[name], *own_moments, settings if decays else undecayed)
