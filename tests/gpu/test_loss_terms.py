import numpy as np
import pytest

import tinyarith
from tests.gpu.small_runs import first_state, small_recipe, take_steps
from tests.support import ROOT
from tinyarith.backends.base import Backend
from tinyarith.backends.gpu.backend import GpuBackend
from tinyarith.backends.gpu.probe import find_gpu


@pytest.mark.parametrize("read", ["blocks.0.mlp_sum", "blocks.1.attn_norm.x_hat"])
def test_further_terms_train_on_the_plain_tier_and_say_so(pretend, caplog, tmp_path, read):
    source = (ROOT / "examples" / "probes.py").read_text("utf-8")
    (tmp_path / "mine.py").write_text(source.replace("blocks.0.mlp_sum", read), "utf-8")
    pretend()
    gpu, recipe = GpuBackend(find_gpu()), small_recipe(loss=tmp_path / "mine.py")
    found, expected = (take_steps(each.trainer(recipe, first_state(recipe)), 2)[1] for each in (gpu, Backend()))
    assert "no further loss terms (carry, tokens_left, small_stream). Training goes on with the plain" in caplog.text
    assert "plain CuPy" in gpu.describe(recipe) and "loss.carry.weight" in found.weights
    for name, mean in expected.moments["m"].items():
        np.testing.assert_allclose(found.moments["m"][name], mean, atol=1e-2 * abs(mean).max())


def test_a_block_of_ones_own_trains_and_answers_on_the_plain_tier(pretend):
    pretend()
    gpu, cpu = (
        tinyarith.fit(small_recipe(max_steps=2), ops=ROOT / "examples" / "experts.py", device=device, progress=False)
        for device in ("gpu", "cpu")
    )
    assert "plain CuPy, float32), with your block" in gpu.backend.describe(gpu.recipe)
    np.testing.assert_allclose(gpu.weights["blocks.0.mlp.router"], cpu.weights["blocks.0.mlp.router"], atol=1e-3)
    assert gpu.ask("1+2").text == cpu.ask("1+2").text == gpu.with_hooks({"head": lambda y: y}).ask("1+2").text
