"""A module to put in CuPy's place. It has only the names listed here, so the use of any other one fails."""

import math
import sys
import threading
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.gpu.stand_in import cublas as cublas_model
from tests.gpu.stand_in.array import MixUpError, compute, ndarray
from tests.gpu.stand_in.card import Stream
from tests.gpu.stand_in.memory import Memory, MemoryPointer, MemoryPool
from tinyarith.backends.gpu import cublas, probe

FUNCTIONS = ("arange", "cos", "exp", "full", "log", "maximum", "ones", "sin", "sort", "sqrt", "stack", "tanh", "where")


def install(card, monkeypatch):
    cupy = _module("cupy", **contents(card))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx", _module("cupyx", empty_pinned=partial(_empty_pinned, card)))
    monkeypatch.setattr(cublas, "load_library", partial(cublas_model.library, card))
    monkeypatch.setattr(probe, "_found", threading.local())
    return cupy


def contents(card):
    default_pool = MemoryPool(card)
    card.allocator = default_pool.malloc

    def allocate(byte, shape, dtype):
        shape = (shape,) if isinstance(shape, int) else shape
        lease = card.allocator(math.prod(shape) * np.dtype(dtype).itemsize)
        card.launch(None, partial(lease.mem.bytes.fill, byte))
        return ndarray(card, lease.mem.bytes.view(dtype).reshape(shape), lease)

    def asarray(x):
        if isinstance(x, ndarray):
            return x
        host = np.array(x)
        on_device = allocate(0xFF, host.shape, host.dtype)
        on_device.set(host)
        return on_device

    def asnumpy(x):
        if not isinstance(x, ndarray):
            raise MixUpError("this is on the host already")
        return x.get()

    @contextmanager
    def using_allocator(allocator):
        before, card.allocator = card.allocator, allocator
        try:
            yield
        finally:
            card.allocator = before

    runtime = SimpleNamespace(
        driverGetVersion=lambda: 12090,
        getDeviceProperties=lambda device: {"name": card.name.encode()},
        memGetInfo=lambda: (card.capacity - card.used, card.capacity),
    )
    cuda = SimpleNamespace(
        runtime=runtime,
        Device=lambda: SimpleNamespace(id=0, compute_capability=str(card.capability)),
        Stream=partial(Stream, card),
        Memory=partial(Memory, card),
        MemoryPointer=MemoryPointer,
        MemoryPool=partial(MemoryPool, card),
        using_allocator=using_allocator,
    )
    return {name: partial(compute, card, getattr(np, name)) for name in FUNCTIONS} | dict(
        cuda=cuda,
        inf=math.inf,
        empty=partial(allocate, 0xFF),  # which is NaN in every float type, and -1 as an integer
        zeros=partial(allocate, 0),
        asarray=asarray,
        asnumpy=asnumpy,
        get_default_memory_pool=lambda: default_pool,
        RawModule=partial(_raw_module, card),
    )


def _raw_module(card, *, code, options):
    def get_function(name):
        if not card.compile:
            raise RuntimeError("kernel.cu(1): catastrophic error: this stand-in has no compiler")
        kernel = card.compile(code, options)(name)

        def launch(grid, block, args, *, shared_mem=0):
            (blocks,), (threads,) = grid, block
            if threads > 256 or shared_mem > 48 * 1024:
                raise RuntimeError("CUDA_ERROR_INVALID_VALUE: invalid argument")
            # As on a real card, a launch keeps addresses and not arrays, and a Python number takes eight bytes.
            values = [np.array(x.data.ptr if isinstance(x, ndarray) else x) for x in args]
            card.launch(None, partial(kernel, max(1, blocks), threads, shared_mem, values))

        return launch

    return SimpleNamespace(get_function=get_function)


def _empty_pinned(card, shape, dtype):
    card.pinned.append(np.full(shape, -1, dtype))
    return card.pinned[-1]


def _module(name, **names):
    module = ModuleType(name)
    vars(module).update(names, __spec__=ModuleSpec(name, None))
    return module
