"""What the rest of the package knows of a format: it turns problems into text and reads answers back."""

from abc import ABC, abstractmethod

import numpy as np

from tinyarith.data.batch import Batch, Prompts
from tinyarith.data.problems import Ints, Mask, Problem, Problems
from tinyarith.data.tokenizer import Tokenizer


class Format(ABC):
    name: str
    version = 1  # of the text. Checkpoints record it, so a changed text needs a new number.
    tokenizer: Tokenizer
    max_length: int  # positions that a model of this format needs
    places = 0  # rows that a `place` table needs, if the format has places

    # One problem at a time, written to be read.

    @abstractmethod
    def prompt(self, problem: Problem) -> str: ...

    @abstractmethod
    def working(self, problem: Problem) -> str:
        """What the model should write after the prompt."""

    def text(self, problem: Problem) -> str:
        return self.prompt(problem) + self.working(problem)

    @abstractmethod
    def read(self, op: str, written: str) -> int | None:
        """Pick the answer out of what the model wrote, or None. It never sees the operands."""

    @abstractmethod
    def lay_out(self, problem: Problem, written: str) -> list[str]:
        """What the model wrote, arranged as a person would put it on paper."""

    # The same for many problems at once, written to be quick.

    @abstractmethod
    def encode(self, problems: Problems, rng: np.random.Generator | None = None) -> Batch:
        """Training text. With `rng`, a format that allows several workings draws among them."""

    @abstractmethod
    def prompts(self, problems: Problems) -> list[Prompts]: ...

    @abstractmethod
    def read_tokens(self, ops: Ints, written: Ints) -> tuple[Ints, Mask]:
        """The answers in the rows that continue one group of prompts, and which could be read."""
