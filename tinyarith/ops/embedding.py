"""Embedding: replace each id by its row of a table.

    y[b, t] = table[ids[b, t]]

A row that is used several times collects the gradient of every use:

    dtable[v] = sum of dy[b, t] wherever ids[b, t] == v
"""

from typing import NamedTuple

from tinyarith.ops.arrays import Array, array_module


class Saved(NamedTuple):
    ids: Array
    rows: int


def forward(table: Array, ids: Array) -> tuple[Array, Saved]:
    y = table[ids]  # (B, T, C)
    return y, Saved(ids, table.shape[0])


def backward(dy: Array, saved: Saved) -> Array:
    ids, rows = saved
    xp = array_module(dy)
    # `dtable[ids] += dy` would keep only one use of a repeated id. A product with 0s and 1s adds them all.
    uses = xp.arange(rows)[:, None] == ids.reshape(1, -1)  # (V, N)
    return uses.astype(dy.dtype) @ dy.reshape(-1, dy.shape[-1])  # (V, C)
