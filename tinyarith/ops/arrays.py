"""Lets one piece of array code run on NumPy and on CuPy."""

import sys
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def array_module(x: Array) -> Any:
    """`numpy` for an array on the CPU and `cupy` for one on a GPU. Callers name it `xp`."""
    return sys.modules[type(x).__module__.partition(".")[0]]
