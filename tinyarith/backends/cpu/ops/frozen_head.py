"""The backward pass of a head that does not learn. With a large vocabulary, its own gradient would be costly."""

from tinyarith.ops import linear, tied_head
from tinyarith.ops.arrays import Array


def backward(dy: Array, saved: linear.Saved) -> tuple[Array, None]:
    return (dy.reshape(-1, dy.shape[-1]) @ saved.weight.T).reshape(*dy.shape[:2], -1), None


def tied_backward(dy: Array, saved: tied_head.Saved) -> tuple[Array, None]:
    return backward(dy, linear.Saved(saved.rows, saved.table.T))
