"""The residual sum: a branch adds its result to the stream that it read from.

    y = stream + branch

The same sum serves the backward pass. The stream was used twice, once by the branch and once by
going round it, so its two gradients add up.
"""

from tinyarith.ops.arrays import Array


def add(stream: Array, branch: Array) -> Array:
    return stream + branch  # (B, T, C)
