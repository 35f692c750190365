"""What every optimiser is given at each step, and how one declares itself."""

from collections.abc import Callable
from typing import NamedTuple


class Settings(NamedTuple):
    step: int  # counting from 1, and from 1 again if a curriculum resets the optimiser
    rate: float
    beta1: float
    beta2: float
    epsilon: float
    decay: float


class Spec(NamedTuple):
    """An optimiser's file defines `update(weight, grad, *moments, settings)`, which changes one tensor in place."""

    moments: tuple[str, ...]  # the running averages that it keeps for each tensor
    flops: int | Callable[[int, int], int]  # per weight, or a function from a matrix's two sides to its total
    takes: Callable[[str], bool] = lambda tensor: True  # which tensors it updates. AdamW updates the others.
    learning_rate: float | None = None  # its default, if the rates that suit AdamW do not suit it
