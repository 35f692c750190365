"""Device memory and CuPy's pools of it. Memory that nobody may read is filled with NaN."""

import weakref
from collections import defaultdict

import numpy as np


class OutOfMemoryError(MemoryError):
    pass


class Memory:
    """Exactly as large as was asked for, so that AddressSanitizer sees an overrun of one element."""

    def __init__(self, card, size):
        card.check_room(size)
        self.bytes = np.empty(size, np.uint8)
        card.used += size
        weakref.finalize(self, card.free, self.bytes).atexit = False


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.offset = mem, offset


class MemoryPool:
    """As in CuPy, a block is handed out again as soon as no array holds it, whatever a graph may want of it."""

    def __init__(self, card, allocator=None):
        self._card, self._free = card, defaultdict(list)
        self._allocator = allocator or (lambda size: MemoryPointer(Memory(card, size), 0))
        card.pools.append(self._free)  # as in CuPy, dropping a pool frees nothing

    def malloc(self, size):
        try:
            block = self._free[size].pop() if self._free[size] else self._allocator(size).mem
        except OutOfMemoryError:
            self.free_all_blocks()
            block = self._allocator(size).mem
        lease = MemoryPointer(block, 0)
        weakref.finalize(lease, self._free[size].append, block).atexit = False
        return lease

    def free_all_blocks(self):
        for blocks in self._free.values():
            blocks.clear()
