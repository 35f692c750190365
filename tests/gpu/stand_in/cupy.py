"""A module to put in CuPy's place."""

import math
import sys
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.gpu.stand_in import cublas as cublas_model
from tests.gpu.stand_in.array import compute, ndarray
from tests.gpu.stand_in.card import MemoryPool, Stream
from tinyarith.backends.gpu import cublas, probe


def install(card, monkeypatch):
    cupy = _module("cupy", **_contents(card))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx", _module("cupyx", empty_pinned=partial(_empty_pinned, card)))
    monkeypatch.setattr(cublas, "load_library", partial(cublas_model.library, card))
    monkeypatch.setattr(probe, "_found", [])
    return cupy


def _contents(card):
    card.allocator = MemoryPool(card, None).malloc

    def allocate(byte, shape, dtype):
        shape = (shape,) if isinstance(shape, int) else shape
        lease = card.allocator(math.prod(shape) * np.dtype(dtype).itemsize)
        card.launch(partial(lease.bytes.fill, byte))
        return ndarray(card, lease.bytes.view(dtype).reshape(shape), lease)

    def asarray(x, dtype=None):
        if isinstance(x, ndarray):
            return x if dtype is None or dtype == x.dtype else x.astype(dtype)
        host = np.array(x, dtype)
        on_device = allocate(0xFF, host.shape, host.dtype)
        on_device.set(host)
        return on_device

    @contextmanager
    def using_allocator(allocator):
        before, card.allocator = card.allocator, allocator
        try:
            yield
        finally:
            card.allocator = before

    def numpy_function(name):
        """Every other function is NumPy's."""
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(compute, card, getattr(np, name))

    class Device(nullcontext):
        id, compute_capability = 0, str(card.capability)

    runtime = SimpleNamespace(
        driverGetVersion=lambda: 12090,
        getDeviceProperties=lambda device: {"name": card.name.encode(), "integrated": 0},
        memGetInfo=lambda: (16 * 10**9, 16 * 10**9),
    )
    cuda = SimpleNamespace(
        runtime=runtime,
        Device=Device,
        Stream=partial(Stream, card),
        MemoryPool=partial(MemoryPool, card),
        using_allocator=using_allocator,
    )
    return dict(
        __getattr__=numpy_function,
        cuda=cuda,
        inf=math.inf,
        empty=partial(allocate, 0xFF),  # which is NaN in every float type, and -1 as an integer
        zeros=partial(allocate, 0),
        asarray=asarray,
        asnumpy=ndarray.get,
        RawModule=partial(_raw_module, card),
    )


def _raw_module(card, *, code, options):
    def compile():
        if not card.compile:
            raise RuntimeError("kernel.cu(1): catastrophic error: this stand-in has no compiler")
        return card.compile(code, options)

    def get_function(name):
        kernel = compile()(name)

        def launch(grid, block, args, *, shared_mem=0):
            # As on a real card, a launch keeps addresses and not arrays, and a Python number takes eight bytes.
            values = [np.array(x.data.ptr if isinstance(x, ndarray) else x) for x in args]
            card.launch(partial(kernel, *grid, *block, shared_mem, values))

        return launch

    return SimpleNamespace(compile=compile, get_function=get_function)


def _empty_pinned(card, shape, dtype):
    card.pinned.append(np.full(shape, -1, dtype))
    return card.pinned[-1]


def _module(name, **names):
    module = ModuleType(name)
    vars(module).update(names, __spec__=ModuleSpec(name, None))
    return module
