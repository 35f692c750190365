"""All of a model's tensors end to end in one buffer, so that an update is a few long passes."""

import math
from typing import Any

import numpy as np

from tinyarith.model.weights import Weights, shapes
from tinyarith.ops.arrays import Array
from tinyarith.training.recipe import Recipe

ALIGNMENT = 16  # numbers: each tensor starts on a cache line


class FlatLayout:
    """Tensors that decay come first, and fill the first `decayed` numbers."""

    def __init__(self, recipe: Recipe) -> None:
        self.shapes = shapes(recipe.model_config)
        self.spans: dict[str, slice] = {}
        self.size = self.decayed = 0
        for name in sorted(self.shapes, key=lambda name: not recipe.decays(name)):
            count = math.prod(self.shapes[name])
            self.spans[name] = slice(self.size, self.size + count)
            self.size += math.ceil(count / ALIGNMENT) * ALIGNMENT
            if recipe.decays(name):
                self.decayed = self.size

    def pack(self, tensors: Weights) -> Array:
        flat = np.zeros(self.size, tensors["head"].dtype)
        for name, span in self.spans.items():
            flat[span] = tensors[name].reshape(-1)
        return flat

    def views(self, flat: Any) -> Weights:
        return {name: flat[self.spans[name]].reshape(shape) for name, shape in self.shapes.items()}
