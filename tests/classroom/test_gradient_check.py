from types import SimpleNamespace

import numpy as np
import pytest

from tinyarith.classroom.gradient_check import check_gradients, check_op, numeric_gradient
from tinyarith.ops import layer_norm

X, GAIN, BIAS = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((2, 3, 5), 5, 5))


def test_the_numeric_gradient_of_a_cube_is_three_squares():
    assert numeric_gradient(lambda x: (x**3).sum(), np.array([[1, -2]])) == pytest.approx(np.array([[3, 12]]))


def test_a_right_backward_passes_though_its_inputs_are_float32():
    assert [result.passed for result in check_op(layer_norm, (X, GAIN, BIAS))] == [True] * 3


def _one_entry_off(dx):
    dx[1, 2, 3] += 0.01
    return dx


@pytest.mark.parametrize(
    "spoil", [np.zeros_like, lambda dx: dx * np.nan, lambda dx: dx[:1], lambda dx: dx * 1.001, _one_entry_off]
)
def test_a_wrong_gradient_fails_and_its_neighbours_pass(spoil):
    def backward(dy, saved):
        dx, dgain, dbias = layer_norm.backward(dy, saved)
        return spoil(dx), dgain, dbias

    results = check_op(SimpleNamespace(forward=layer_norm.forward, backward=backward), (X, GAIN, BIAS))
    assert [result.passed for result in results] == [False, True, True]


def test_a_true_gradient_of_zero_passes():
    def spread(arrays):
        return (X + arrays["shift"]).var()

    assert check_gradients(spread, {"shift": np.ones(1)}, {"shift": np.zeros(1)})[0].passed


def test_checking_nothing_is_an_error():
    with pytest.raises(ValueError, match="nothing"):
        check_gradients(lambda arrays: 0.0, {"x": X}, {})
