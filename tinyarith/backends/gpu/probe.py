"""Finding a GPU that really works, or saying why there is none and what to do about it."""

import threading
from typing import Any, NamedTuple

from tinyarith.errors import TinyarithError

_INSTALL = 'pip install "tinyarith[gpu]" (or "tinyarith[gpu-cuda13]" for a CUDA 13 driver)'
_found = threading.local()


class NoGpuError(TinyarithError):
    """Its message is the cause, and then the remedy."""


class Gpu(NamedTuple):
    cupy: Any
    stream: Any  # all of our work goes on this one, in order. The default stream cannot be captured.
    name: str
    capability: int  # 75 for a T4, 90 for an H100


def find_gpu() -> Gpu:
    """CuPy's current stream belongs to a thread, so each thread has one Gpu."""
    if not hasattr(_found, "gpu"):
        _found.gpu = _probe()
    return _found.gpu


def try_out(gpu: Gpu) -> None:
    """Allocate, run a kernel and a matrix product, and wait for the result."""
    ones = gpu.cupy.ones((8, 8), "float32")
    if float(((ones + ones) @ ones).sum()) != 1024:
        raise RuntimeError("a matrix product came out wrong")


def _probe() -> Gpu:
    try:
        import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else f"cannot be imported ({first_line(error)})"
        raise NoGpuError(f"CuPy {cause}. To use an NVIDIA GPU: {_INSTALL}") from None
    try:
        if not cupy.cuda.runtime.driverGetVersion():
            raise NoGpuError("there is no NVIDIA driver. Install one, or on Colab choose a GPU runtime")
        device = cupy.cuda.Device()
        name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
        gpu = Gpu(cupy, cupy.cuda.Stream(non_blocking=True), name, int(device.compute_capability))
        gpu.stream.use()
        try_out(gpu)
    except NoGpuError:
        raise
    except Exception as error:
        raise NoGpuError(_diagnosis(error)) from None
    return gpu


def _diagnosis(error: Exception) -> str:
    if "InsufficientDriver" in str(error):
        return "the NVIDIA driver is too old for this CuPy. Update the driver"
    if "NoDevice" in str(error):
        return "the driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if isinstance(error, MemoryError) or "MemoryAllocation" in str(error):
        return "the GPU's memory is full. Close what else is using it"
    return f"CUDA does not work ({first_line(error)}). If one of its libraries is missing: {_INSTALL}"


def first_line(error: BaseException | str) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return next((line for line in lines if "error" in line.lower()), lines[0] if lines else repr(error))[:300]
