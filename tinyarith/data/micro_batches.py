"""Splitting a batch into micro-batches: rows of like length, few enough to keep memory small and the cache warm.

The split depends on the batch alone, never on the number of threads, so threads change no bit of the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinyarith.data.batch import Batch

if TYPE_CHECKING:
    from tinyarith.data.problems import Ints

MOST_PADDING = 1 / 16  # padding this share of a micro-batch costs about as much time as one more micro-batch


class MicroBatch(NamedTuple):
    """Some rows of a batch, as the model takes them."""

    tokens: Ints  # (B, T)
    targets: Ints  # (B, T - first): the token that follows each position from `first` on
    loss_weights: Ints  # (B, T - first)
    first: int = 0
    places: Ints | None = None  # (B, T)
    labels: Ints | None = None  # (B, T, ...), for a further loss term
    term_labels: dict[str, Ints] | None = None  # the same, by the name of a term that makes its own
    seeds: Ints | None = None  # (B,)
    dropout: float = 0.0

    def moved(self, to_device: Callable[[Any], Any]) -> MicroBatch:
        parts: list[Any] = [to_device(part) if isinstance(part, np.ndarray) else part for part in self]
        own = self.term_labels and {name: to_device(labels) for name, labels in self.term_labels.items()}
        return MicroBatch(*parts)._replace(term_labels=own)


class Part(NamedTuple):
    micro_batch: MicroBatch
    where: tuple[Ints, slice]  # the rows and columns of the batch that its targets come from


def split(batch: Batch, most_tokens: int, skip_prompt: bool = True) -> list[Part]:
    in_loss, loss_weights, parts = batch.in_loss, batch.loss_weights, []
    for group in _groups_of_like_length(batch.lengths, most_tokens * MOST_PADDING):
        length = batch.lengths[group[0]]
        first = int(in_loss[group].any(0).argmax()) - 1 if skip_prompt else 0  # it predicts the first answer token
        count = math.ceil(len(group) * (length - 1) / most_tokens)
        count = min(len(group), count if count == 1 else count + count % 2)  # an even number keeps two cores busy
        parts += [_part(batch, loss_weights, rows, length, first) for rows in np.array_split(group, count)]
    return parts


def whole(batch: Batch) -> MicroBatch:
    """All rows at once, and with the prompt's positions, which training skips in the last block."""
    return _part(batch, batch.loss_weights, np.arange(len(batch.tokens)), batch.lengths.max(), first=0).micro_batch


def _part(batch: Batch, loss_weights: Ints, rows: Ints, length: int, first: int) -> Part:
    inputs, targets = (rows, slice(length - 1)), (rows, slice(first + 1, length))
    places, labels = (None if x is None else x[inputs] for x in (batch.places, batch.labels))
    own = batch.term_labels and {name: x[inputs] for name, x in batch.term_labels.items()}
    tokens, seeds = batch.tokens, None if batch.seeds is None else batch.seeds[rows]
    extras = places, labels, own, seeds, batch.dropout
    return Part(MicroBatch(tokens[inputs], tokens[targets], loss_weights[targets], first, *extras), targets)


def _groups_of_like_length(lengths: Ints, padding_limit: float) -> list[Ints]:
    """Row numbers, longest first. Rows of one length join the group before them if that pads little."""
    groups: list[Ints] = []
    for length in sorted(set(lengths.tolist()), reverse=True):
        rows = np.flatnonzero(lengths == length)
        if groups and (lengths[groups[-1][0]] - length) * len(rows) <= padding_limit:
            groups[-1] = np.concatenate([groups[-1], rows])
        else:
            groups.append(rows)
    return groups
