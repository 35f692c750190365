"""A pretend GPU. Work waits in a queue until the host asks for it, so a missing wait reads stale numbers."""

from collections import deque
from types import SimpleNamespace

from tests.gpu.stand_in.memory import OutOfMemoryError


class CudaError(RuntimeError):
    pass


class Card:
    def __init__(self, name="Pretend GPU", capability=90, capacity=16 * 10**9, compile=None, dry=False):
        """`compile(source, options)` gives a module of kernels. A `dry` card allocates, and drops every launch."""
        self.name, self.capability, self.capacity, self.compile, self.dry = name, capability, capacity, compile, dry
        self.used, self.pools, self.pinned = 0, [], []
        self.stream = self.allocator = self.recording = None
        self.spoiled = False  # the capture in progress
        self.failure = None  # after a bad memory access, every call raises this
        self.waits = self.replays = self.launches = 0
        self.may_wait = True
        self._queue = deque()

    def launch(self, stream, work):
        self._check(stream)
        self.launches += 1
        if not self.dry:
            (self._queue if self.recording is None else self.recording).append(work)

    def copy(self, stream, work):
        self._refuse_in_capture("a copy between host and device")
        self.launch(stream, work)

    def catch_up(self):
        self._refuse_in_capture("work outside the fused tier")
        self._check(None)
        while self._queue:
            self._queue.popleft()()

    def host_waits(self):
        if not self.may_wait:
            raise CudaError("the host waited for the device")
        self.waits += 1
        self.catch_up()

    def check_room(self, size):
        if self.used + size > self.capacity:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")

    def free(self, values):
        self.used -= values.nbytes
        self.spoiled |= self.recording is not None  # cudaFree waits for the whole device
        if not self.dry:
            self._queue.append(lambda: values.fill(0xFF))

    def is_pinned(self, host):
        return any(host is each for each in self.pinned)

    def _check(self, stream):
        if self.failure:
            raise CudaError(self.failure)
        if stream not in (None, self.stream):
            raise CudaError("work went to a second stream, which nothing orders with the first")

    def _refuse_in_capture(self, what):
        if self.recording is not None:
            self.spoiled = True
            raise CudaError(f"{what} cannot be captured")


class Stream:
    def __init__(self, card, non_blocking=False):
        self._card, self.ptr = card, 2**40 + id(self) % 2**30  # too long to survive being cut to 32 bits

    def use(self):
        self._card.stream = self

    def synchronize(self):
        self._card.host_waits()

    def begin_capture(self):
        self._card.recording, self._card.spoiled = [], False

    def end_capture(self):
        card = self._card
        recorded, card.recording = card.recording, None
        if card.spoiled:
            raise CudaError("cudaErrorStreamCaptureInvalidated: operation failed due to a previous error")

        def launch(stream=None):
            card.replays += 1
            card.launch(stream, lambda: [work() for work in recorded])

        return SimpleNamespace(launch=launch)
