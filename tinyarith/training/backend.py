"""A back end: a table of ops, and the way to use it well on one device."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tinyarith.model.config import ModelConfig
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.training.recipe import Recipe
from tinyarith.training.trainer import Tensors, Trainer

Job = TypeVar("Job")
Result = TypeVar("Result")


class Backend:
    """As it stands, this runs the readable ops on NumPy, one piece after another."""

    device = "cpu"
    piece_tokens = 1024  # tokens in one piece of a training batch
    decode_numbers = 2**15  # rows decoded together, times the model's width

    def __init__(self, ops: OpTable = REFERENCE) -> None:
        self.ops = ops

    def trainer(self, recipe: Recipe, tensors: Tensors) -> Trainer:
        return Trainer(self.ops, recipe, tensors, self.piece_tokens)

    def decode_rows(self, config: ModelConfig) -> int:
        return max(1, self.decode_numbers // config.width)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order of the jobs, however they are shared out."""
        return map(work, jobs)
