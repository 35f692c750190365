import tracemalloc

import numpy as np
import pytest

from tinyarith.backends.cpu.ops import attention as fast
from tinyarith.ops import attention


@pytest.mark.parametrize(("T", "first", "slopes"), [(256, 0, None), (230, 17, (0.5, 0.01))])
def test_it_computes_what_the_readable_op_does(T, first, slopes):
    rng = np.random.default_rng(0)
    qkv, dy = 3 * rng.standard_normal((2, T, 24)), rng.standard_normal((2, T - first, 8))
    (y, saved), (true_y, true_saved) = (op.forward(qkv, 2, slopes, first) for op in (fast, attention))
    np.testing.assert_allclose(y, true_y, atol=1e-11)
    np.testing.assert_allclose(fast.backward(dy, saved), attention.backward(dy, true_saved), atol=1e-11)
    qkv[:, -3:] *= 1e30
    assert np.array_equal(fast.forward(qkv, 2, slopes, first)[0][:, :-3], y[:, :-3]), "the future has an effect"


def test_its_memory_grows_with_the_length_and_not_its_square():
    def peak(T):
        qkv = np.ones((1, T, 12), np.float32)
        tracemalloc.start()
        y, saved = fast.forward(qkv, 1, None, 0)
        fast.backward(y, saved)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2048) < 5 * peak(512)
