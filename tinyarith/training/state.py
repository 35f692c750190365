"""What a step changes, and what else a run must remember in order to go on as if it had never stopped."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data.replay import HardProblems
from tinyarith.model.weights import Weights, initial_weights
from tinyarith.training.recipe import Recipe


class TrainState(NamedTuple):
    weights: Weights  # the model's, and those of any loss terms
    moments: dict[str, Weights]  # the optimiser's running averages, such as moments["m"]["head"]

    @classmethod
    def start(cls, recipe: Recipe, weights: Weights | None = None) -> "TrainState":
        of_terms = {name: weight.copy() for name, weight in recipe.term_weights.items()}
        weights, moments = (weights or first_weights(recipe)) | of_terms, dict[str, Weights]()
        for name, rule in recipe.update_rules.items():
            for moment in rule.moments:
                moments.setdefault(moment, {})[name] = np.zeros_like(weights[name])
        return cls(weights, moments)

    def mapped(self, function: Callable[[Any], Any], skip: Container[str] = ()) -> "TrainState":
        def each(tensors: Weights) -> Weights:
            return {name: tensor if name in skip else function(tensor) for name, tensor in tensors.items()}

        return TrainState(each(self.weights), {moment: each(tensors) for moment, tensors in self.moments.items()})

    def is_finite(self) -> bool:
        return all(np.isfinite(x).all() for part in (self.weights, *self.moments.values()) for x in part.values())


@dataclass
class RunState:
    """There is no random state: each step draws from a generator seeded by the seed and the step."""

    recipe: Recipe
    train_state: TrainState
    step: int = 0
    hard: HardProblems = field(default_factory=HardProblems)
    seconds: float = 0.0
    reached_target: bool = False
    loss_scale: float | None = None  # only a float16 run scales its loss
    options: dict[str, str] = field(default_factory=dict)  # the back end's flags, which a resumed run keeps

    @classmethod
    def fresh(cls, recipe: Recipe, weights: Weights | None = None) -> "RunState":
        return cls(recipe, TrainState.start(recipe, weights))

    @property
    def finished(self) -> bool:
        return self.reached_target or self.step >= self.recipe.max_steps


def first_weights(recipe: Recipe, given: Weights | None = None) -> Weights:
    return initial_weights(recipe.model_config, np.random.default_rng([recipe.seed, 0]), recipe.init, given)
