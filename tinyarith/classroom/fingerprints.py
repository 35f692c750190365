"""Telling whether a student's forward computes what ours does, and if not, what it computes.

A fingerprint is a few weighted sums of the forward's outputs, on inputs that depend only on the model's shape and
its task. A checkpoint stores it, so that the model is never run on another function than it was trained on.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tinyarith.data import micro_batches
from tinyarith.introspection.compare import noise, relative_error
from tinyarith.introspection.traced import Call, traced
from tinyarith.model import transformer
from tinyarith.model.weights import shapes
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.training.recipe import Recipe

TOLERANCE = 1e-4  # loose enough for a constant that was typed with fewer digits
SCALES = (1.0, 1e-3, 8.0)  # of an op's input: an epsilon shows only on small numbers, and a clamp on large ones


@np.errstate(all="ignore")
def changed_forwards(ops: OpTable, names: list[str], recipe: Recipe) -> dict[str, list[float]]:
    """The fingerprint of each op that differs from ours. Only ops of this model's forward pass count, not the loss."""
    own_config = replace(recipe.model_config, layers=1)
    problems = recipe.data.training_side(20)
    longest = problems[np.argsort(recipe.data.format.encode(problems).lengths, kind="stable")[-2:]]
    batch, calls = micro_batches.whole(recipe.data.format.encode(longest)), list[Call]()

    def logits(table: OpTable) -> Array:
        config = own_config if table.block else replace(own_config, block_shapes=None)
        weights = {
            name: noise(shape, salt) / math.sqrt(shape[0]) + name.endswith(".gain")
            for salt, (name, shape) in enumerate(shapes(config).items())
        }
        return transformer.forward(table, config, weights, batch.tokens, places=batch.places)[0]

    def theirs_and_ours(name: str) -> Iterator[tuple[Array, Array]]:
        if name == "block":
            yield logits(OpTable(block=ops.block)), our_logits
        for call in (call for call in calls if call.op == name):
            first, *rest = call.inputs
            for scale in SCALES:
                yield getattr(ops, name).forward(scale * first, *rest)[0], call.function(scale * first, *rest)[0]

    our_logits, changed = logits(traced(REFERENCE, calls)), {}
    for name in names:
        # An overflow is not another function: it gives no answer at all, and training would have stopped at it.
        pairs = [(theirs, ours) for theirs, ours in theirs_and_ours(name) if np.isfinite(theirs).all()]
        has_own_weights = name == "block" and own_config.block_shapes is not None
        if has_own_weights or any(relative_error(theirs, ours) > TOLERANCE for theirs, ours in pairs):
            changed[name] = [
                float((theirs * noise(theirs.shape)).sum() / np.linalg.norm(ours)) for theirs, ours in pairs
            ]
    return changed
