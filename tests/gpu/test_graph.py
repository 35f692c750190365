"""A graph keeps addresses, so its memory must stay its own for as long as it lives, and no longer."""

import gc
from contextlib import closing

import numpy as np
import pytest

from tests.gpu.stand_in.card import CudaError
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.graph import Replayed
from tinyarith.backends.gpu.probe import find_gpu


@pytest.fixture
def card(pretend):
    return pretend()


@pytest.fixture
def device(card):
    return Device(find_gpu(), "float32")


def cube(device, x):
    return device.multiply(device.empty((8, 8)), device.multiply(device.empty((8, 8)), x, x), x)


def test_a_replay_reads_new_inputs_and_spares_other_arrays(card, device):
    x, bystanders = device.upload(np.eye(8)), []
    with closing(Replayed(device.gpu, lambda: cube(device, x))) as replayed:
        for factor in (2, 3, 4, 5):
            x.memory.set(factor * np.eye(8, dtype=np.float32))
            np.testing.assert_array_equal(device.download(replayed()), factor**3 * np.eye(8))
            bystanders.append(device.upload(np.ones((8, 8))))
    assert card.replays == 3
    assert all((device.download(each) == 1).all() for each in bystanders)


def test_a_graph_keeps_its_memory_until_it_is_closed(card, device):
    x = device.upload(np.eye(8))
    before, replayed = card.used, Replayed(device.gpu, lambda: cube(device, x))
    replayed(), replayed()
    during = card.used
    replayed.pool.free_all_blocks()  # as CuPy does when an allocation fails
    assert card.used == during > before
    replayed.close()
    assert card.used == before


def test_a_graph_may_have_the_memory_that_earlier_work_has_freed(card, device):
    card.capacity = card.used + 10_000
    device.empty((2000,))
    with closing(Replayed(device.gpu, lambda: device.empty((2000,)))) as replayed:
        assert replayed().count == 2000


def test_a_constant_does_not_come_from_the_graphs_pool(device):
    with closing(Replayed(device.gpu, lambda: device.constant("ones", lambda: np.ones(8)))) as replayed:
        replayed()
        assert replayed.blocks == []


def test_a_failed_capture_shows_its_cause_and_leaves_the_stream_usable(device):
    replayed = Replayed(device.gpu, lambda: device.upload(np.ones(8)))
    replayed()
    with pytest.raises(CudaError, match="a copy between host and device cannot be captured"):
        replayed()
    assert replayed.graph is None
    assert gc.isenabled()
    assert device.download(device.upload(np.ones(8))).sum() == 8


def test_the_garbage_of_an_earlier_run_is_not_collected_during_a_capture(card, device):
    earlier = [Device(device.gpu, "float32")]

    def work():
        if card.recording is not None:
            ring = [earlier.pop()]
            ring.append(ring)
            del ring
            return [[] for _ in range(200_000)]  # enough new objects to set the collector off

    with closing(Replayed(device.gpu, work)) as replayed:
        replayed(), replayed()
    assert card.replays == 1
