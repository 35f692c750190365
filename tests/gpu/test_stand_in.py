"""The stand-in is worth something only if it rejects what a real GPU would."""

import numpy as np
import pytest

from tests.gpu.stand_in.card import CudaError
from tinyarith.backends.gpu.probe import find_gpu

MIX_UPS = {
    "device + host": lambda cupy, dev, host: dev + host,
    "host + device": lambda cupy, dev, host: host + dev,
    "host @ device": lambda cupy, dev, host: host @ dev,
    "device + list": lambda cupy, dev, host: dev * [1, 2, 3],
    "host += device": lambda cupy, dev, host: host.__iadd__(dev),
    "np.asarray": lambda cupy, dev, host: np.asarray(dev),
    "np.exp": lambda cupy, dev, host: np.exp(dev),
    "np.exp of a sum": lambda cupy, dev, host: np.exp(dev.sum()),
    "np.stack": lambda cupy, dev, host: np.stack([dev, dev]),
    "cupy.exp of host": lambda cupy, dev, host: cupy.exp(host),
    "cupy.stack of both": lambda cupy, dev, host: cupy.stack([dev, host]),
    "host[:] = device": lambda cupy, dev, host: host.__setitem__(slice(None), dev),
    "device[:] = host": lambda cupy, dev, host: dev.__setitem__(slice(None), host),
    "host[device]": lambda cupy, dev, host: host[cupy.arange(2)],
    "set from another type": lambda cupy, dev, host: dev.set(host.astype(np.float64)),
}
WAITS = {
    "float": lambda dev: float(dev.sum()),
    "if": lambda dev: bool(dev.sum() > 0),
    "get": lambda dev: dev.get(),
    "mask": lambda dev: dev[dev > 0],
}


@pytest.mark.parametrize("mistake", MIX_UPS)
def test_a_mix_up_of_host_and_device_is_rejected(pretend, mistake):
    cupy, host = pretend().cupy, np.ones(3, np.float32)
    with pytest.raises(TypeError):
        MIX_UPS[mistake](cupy, cupy.asarray(host), host)


@pytest.mark.parametrize("mistake", WAITS)
def test_a_hidden_wait_is_rejected(pretend, mistake):
    card = pretend()
    dev, card.may_wait = card.cupy.asarray(np.ones(3)), False
    with pytest.raises(CudaError, match="waited"):
        WAITS[mistake](dev)


def test_a_copy_spoils_a_capture(pretend):
    cupy, stream = pretend().cupy, find_gpu().stream
    stream.begin_capture()
    with pytest.raises(CudaError, match="cannot be captured"):
        cupy.asarray(np.ones(3))
    with pytest.raises(CudaError, match="Invalidated"):
        stream.end_capture()
