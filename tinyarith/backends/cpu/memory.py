"""Keeping freed memory for the next step."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and every step then pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        mallopt(_TOP_PAD, 64 * _MEGABYTE)
