"""Compiling the .cu files and launching their kernels.

CuPy passes whatever it is given, and a kernel that expects a float reads a Python float as garbage.
So every launch is checked against the kernel's own signature, as its source spells it.
"""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from tinyarith.backends.gpu.probe import Gpu
from tinyarith.backends.gpu.tensor import Tensor

_SCALARS = {"int": np.int32, "Index": np.int64, "float": np.float32}
_POINTERS = {"int*": "int32", "float*": "float32"}
ALIGNMENT = 16  # bytes


@cache
def source_of(file: str) -> str:
    """Our own headers are pasted in, so that CuPy's cache, which goes by the text, sees a change to one."""

    def read(name: str) -> str:
        text = files("tinyarith.backends.gpu").joinpath("kernels", name).read_text("utf-8")
        return re.sub(r'#include "(.+)"', lambda match: read(match[1]), text)

    return read("common.cuh") + read(f"{file}.cu")


@cache
def signatures(file: str) -> dict[str, list[str]]:
    """The types of each kernel's parameters."""
    kernels = re.findall(r"^KERNEL (\w+)\(([^)]*)\)", source_of(file), re.MULTILINE)
    return {name: [parameter.split()[-2] for parameter in parameters.split(",")] for name, parameters in kernels}


def compiler_options(real: str, constants: dict[str, int]) -> tuple[str, ...]:
    return ("--std=c++17", f"-D{real.upper()}", *(f"-D{name}={value}" for name, value in constants.items()))


class Launcher:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._modules: dict[tuple[Any, ...], Any] = {}
        self._kernels: dict[tuple[Any, ...], Any] = {}

    def launch(
        self, name: str, real: str, constants: dict[str, int], shape: tuple[int, int, int], arguments: tuple[Any, ...]
    ) -> None:
        """`name` is FILE:KERNEL, and `shape` the blocks, the threads in each, and its bytes of shared memory."""
        file, kernel = name.split(":")
        wanted, (blocks, threads, shared) = signatures(file)[kernel], shape
        if len(arguments) != len(wanted):
            raise TypeError(f"{kernel} takes {len(wanted)} arguments, not {len(arguments)}")
        if blocks < 1:
            raise ValueError(f"{kernel} has nothing to do")  # CuPy would run one block
        checked = tuple(_checked(kernel, *pair, real) for pair in zip(arguments, wanted, strict=True))
        self._kernel(file, kernel, compiler_options(real, constants))((blocks,), (threads,), checked, shared_mem=shared)

    def _kernel(self, file: str, kernel: str, options: tuple[str, ...]) -> Any:
        if (file, options) not in self._modules:
            self._modules[file, options] = self.gpu.cupy.RawModule(code=source_of(file), options=options)
        if (file, options, kernel) not in self._kernels:
            self._kernels[file, options, kernel] = self._modules[file, options].get_function(kernel)
        return self._kernels[file, options, kernel]


def _checked(kernel: str, value: Any, wanted: str, real: str) -> Any:
    if wanted in _SCALARS:
        if not isinstance(value, int | float if wanted == "float" else int):
            raise TypeError(f"{kernel} wants {wanted}, and got {type(value).__name__}")
        return _SCALARS[wanted](value)
    kind = _POINTERS.get(wanted, real)
    if not isinstance(value, Tensor) or value.kind != kind:
        raise TypeError(f"{kernel} wants a tensor of {kind}, and got {getattr(value, 'kind', type(value).__name__)}")
    if not value.memory.flags.c_contiguous or value.memory.data.ptr % ALIGNMENT:
        raise ValueError(f"{kernel} wants memory that is contiguous and aligned to {ALIGNMENT} bytes")
    return value.memory
