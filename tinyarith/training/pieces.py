"""Cutting a batch into pieces: rows of like length, few enough to keep memory small and the cache warm.

The cut depends on the batch alone, never on the number of threads, so threads change no bit of the result.
"""

import math
from typing import NamedTuple

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.model.transformer import Piece
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable

PADDING_SHARE = 1 / 16  # of a full piece: padding this much costs about what one more piece does


class Cut(NamedTuple):
    rows: Array  # where the piece's rows stand in the batch
    piece: Piece

    def columns(self) -> slice:
        """Where the piece's targets stand in the batch."""
        return slice(self.piece.first + 1, self.piece.tokens.shape[1] + 1)


def cut(batch: Batch, piece_tokens: int) -> list[Cut]:
    in_loss = batch.in_loss
    loss_weights = in_loss * np.float32(1 / in_loss.sum())
    first = int(in_loss.any(0).argmax()) - 1  # the position that predicts the first answer token
    cuts = []
    for group in _groups_of_like_length(batch.lengths, piece_tokens * PADDING_SHARE):
        length = batch.lengths[group[0]]
        count = math.ceil(len(group) * (length - 1) / piece_tokens)
        count = min(len(group), count if count == 1 else count + count % 2)  # cores come in pairs
        for rows in np.array_split(group, count):
            inputs, targets = (rows, slice(length - 1)), (rows, slice(first + 1, length))
            places = None if batch.places is None else batch.places[inputs]
            piece = Piece(batch.tokens[inputs], batch.tokens[targets], loss_weights[targets], first, places)
            cuts.append(Cut(rows, piece))
    return cuts


def on_device(ops: OpTable, piece: Piece) -> Piece:
    tokens, targets, loss_weights, first, places = piece
    places = None if places is None else ops.to_device(places)
    return Piece(ops.to_device(tokens), ops.to_device(targets), ops.to_device(loss_weights), first, places)


def _groups_of_like_length(lengths: Array, padding_limit: float) -> list[Array]:
    """Row numbers, longest first. Rows of one length join the group before them if that pads little."""
    groups: list[Array] = []
    for length in sorted(set(lengths.tolist()), reverse=True):
        rows = np.flatnonzero(lengths == length)
        if groups and (lengths[groups[-1][0]] - length) * len(rows) <= padding_limit:
            groups[-1] = np.concatenate([groups[-1], rows])
        else:
            groups.append(rows)
    return groups
