import numpy as np
import pytest

from tinyarith.backends.cpu.cached_attention import FEWEST_ROWS
from tinyarith.backends.cpu.table import ANSWERING
from tinyarith.model.config import POSITION_SCHEMES, ModelConfig
from tinyarith.model.decoding import decode
from tinyarith.model.weights import shapes
from tinyarith.ops.table import REFERENCE


@pytest.mark.parametrize("positions", POSITION_SCHEMES)
@pytest.mark.parametrize("rows", [1, FEWEST_ROWS - 1, FEWEST_ROWS + 3])
@pytest.mark.parametrize("prompt_length", [1, 3])
def test_either_layout_of_the_cache_decodes_as_the_readable_ops_do(positions, rows, prompt_length):
    config, rng = ModelConfig(7, 12, 2, 8, 2, positions, places=4), np.random.default_rng(0)
    weights = {name: 0.5 * rng.standard_normal(shape) for name, shape in shapes(config).items()}
    prompts, places = rng.integers(7, size=(rows, prompt_length)), rng.integers(4, size=(rows, 9))
    ours, readable = (decode(ops, config, weights, prompts, 6, places, 1) for ops in (ANSWERING, REFERENCE))
    np.testing.assert_array_equal(ours.tokens, readable.tokens)
    np.testing.assert_allclose(ours.margins, readable.margins, atol=1e-9)
