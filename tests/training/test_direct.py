"""The probes that teach a model to multiply with no scratchpad."""

import numpy as np
import pytest

import tinyarith
from tests.support import TINY_FLAGS, run, tiny_recipe
from tinyarith.backends.base import Backend
from tinyarith.data import micro_batches
from tinyarith.data.sampler import labelled
from tinyarith.errors import InputError
from tinyarith.training.state import TrainState
from tinyarith.training.step import loss_and_gradients


def labels_of(problem, **settings):
    recipe = tiny_recipe(preset="direct", **settings)
    problems = recipe.data.gather([recipe.data.read(problem)])
    found = labelled(recipe, problems, recipe.data.format.encode(problems)).term_labels
    return {name: x[0, x[0, :, -1] > 0, : x.shape[2] // 2].tolist() for name, x in found.items()}, found


def test_the_labels_are_the_steps_of_each_column():
    labels, found = labels_of("47*86", digits="2x2")
    assert labels["products"] == [[2, 0, 4, 0], [6, 4, 5, 2], [0, 2, 0, 3], [0, 0, 0, 0]]
    assert labels["sum_digits"] == [[2, 4], [0, 8], [2, 3], [0, 0]] and labels["carry"] == [[4], [8], [4], [0]]
    assert np.flatnonzero(found["carry"][0, :, 1])[0] == "^47*86=".index("=")
    assert labels_of("47*86", digits="2x2", format="direct")[0]["carry"] == labels["carry"][::-1]
    sums = labels_of("47*86", digits="2x2", loss="running-sum")[0]["head_1"]
    assert np.multiply(sums, 30).ravel() == pytest.approx([42, 84, 40, 4])


@pytest.mark.parametrize("loss", ["steps", "running-sum"])
def test_skipping_the_prompt_changes_no_gradient(loss):
    recipe = tiny_recipe(preset="direct", digits="2x1", layers=2, loss=loss)
    problems, weights = recipe.data.sample(), TrainState.start(recipe).weights
    batch = labelled(recipe, problems, recipe.data.format.encode(problems))
    whole, skipping = (
        loss_and_gradients(Backend().ops, recipe.model_config, weights, part, recipe.loss_terms)[1]
        for part in (micro_batches.whole(batch), micro_batches.split(batch, 1000)[0].micro_batch)
    )
    for name, grad in whole.items():
        np.testing.assert_allclose(skipping[name], grad, atol=1e-5)
    assert all(finding.passed for finding in tinyarith.trace("12*3", recipe).check())


@pytest.mark.slow
def test_a_run_resumes_with_no_file(tmp_path):
    assert run("train", "--preset=direct", *TINY_FLAGS, "--runs-dir", tmp_path, "--run-name=run").status == 0
    assert run("train", "--resume", tmp_path / "run").status == 0


def test_the_probes_refuse_a_scratchpad():
    with pytest.raises(InputError, match="--format reversed or direct"):
        _ = tiny_recipe(preset="direct", format="partials").loss_terms
