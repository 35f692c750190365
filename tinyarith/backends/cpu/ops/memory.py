"""Where arrays lie in memory, which decides much of their speed."""

import ctypes
import math
import platform
from functools import cache

import numpy as np

from tinyarith.ops.arrays import Array

CACHE_LINE = 64  # bytes
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTE = 2**20


def empty(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An array that starts on a cache line. NumPy's own need not, and then each wide store touches two."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % CACHE_LINE)


def like(x: Array) -> Array:
    return empty(x.shape, x.dtype)


def copy(x: Array) -> Array:
    result = like(x)
    result[...] = x
    return result


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and every step then pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        mallopt(_TOP_PAD, 64 * _MEGABYTE)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
