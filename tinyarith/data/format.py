"""What the rest of the package knows of a format: it turns problems into text and reads answers back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from tinyarith.data.batch import Batch, Prompts
from tinyarith.data.operators import OPERATORS
from tinyarith.data.problems import Ints, Mask
from tinyarith.data.tokenizer import Tokenizer

SPARE_POSITIONS = 16  # past the longest line, for the probes that shift the text
One = TypeVar("One")  # a problem
Many = TypeVar("Many")  # a ProblemList


class Step(NamedTuple):
    """One named part of a working."""

    name: str
    text: str
    answer_powers: tuple[int, ...] = ()  # if the step spells out the answer, each token's power of ten


class Curriculum(NamedTuple):
    """Stages of a run, each with its own problems or text. A model is asked and scored in the last."""

    starts: tuple[float, ...] = (0.0,)  # the share of the run that has gone when each stage begins
    resets_optimizer: bool = False

    def stage_at(self, step: int, max_steps: int) -> int:
        return sum(self._steps_before(stage, max_steps) < step for stage in range(1, len(self.starts)))

    def last_reset(self, step: int, max_steps: int) -> int:
        """After how many steps the optimiser was last reset."""
        return self._steps_before(self.stage_at(step, max_steps), max_steps) if self.resets_optimizer else 0

    def _steps_before(self, stage: int, max_steps: int) -> int:
        return int(self.starts[stage] * max_steps + 1e-6)  # since 0.29 * 100 falls just short of 29


class Format(ABC, Generic[One, Many]):
    name: str
    version = 1  # checkpoints record this, so any change to the text needs a new number
    tokenizer: Tokenizer
    shortest_prompt: int  # tokens in the shortest training prompt
    longest_line: int  # tokens in the longest training text
    max_length: int  # positions that a model of this format has
    places = 0  # rows that a `place` table needs, if the format has places
    fields = 0  # how many roles a token can have, if the text is laid out on squared paper
    end: int | None = None  # the token that ends a working, if the model decides how long that is
    answer_type: type = object  # the dtype of the answers from `read_tokens`
    curriculum = Curriculum()

    def at_stage(self, stage: int) -> "Format":
        """The format that training writes in this stage of the curriculum."""
        return self

    # These methods take one problem, and are written to be easy to read.

    @abstractmethod
    def prompt(self, problem: One) -> str: ...

    @abstractmethod
    def steps(self, problem: One, written: str = "") -> list[Step]:
        """The steps of a right working. If a guess makes several right, it is the one that `written` follows."""

    def working(self, problem: One) -> str:
        """What the model should write after the prompt."""
        return "".join(step.text for step in self.steps(problem))

    def text(self, problem: One) -> str:
        return self.prompt(problem) + self.working(problem)

    @abstractmethod
    def read(self, op: str, written: str) -> Any:
        """Pick the answer out of what the model wrote, or None. It never sees the operands."""

    @abstractmethod
    def lay_out(self, problem: One, written: str) -> list[str]:
        """What the model wrote, arranged as a person would put it on paper."""

    def show(self, text: str) -> str:
        """Tokens as a person should see them."""
        return text

    def label(self, token: str) -> str:
        """One token, as the label of a row or a column in a picture."""
        return self.show(token)

    def split(self, problem: One, written: str) -> list[tuple[Step, str]]:
        """Each step of a right working, with what the model wrote in its place."""
        pairs, start = [], 0
        for step in self.steps(problem, written):
            pairs.append((step, written[start : start + len(step.text)]))
            start += len(step.text)
        return pairs

    def first_wrong_step(self, problem: One, written: str) -> Step | None:
        return next((step for step, text in self.split(problem, written) if text != step.text), None)

    # These take many problems at once, and are written to be quick.

    @abstractmethod
    def encode(self, problems: Many, rng: np.random.Generator | None = None) -> Batch:
        """Training text. With `rng`, a format that allows several workings draws among them."""

    @abstractmethod
    def prompts(self, problems: Many) -> list[Prompts]: ...

    def follow(self, prompts: Prompts) -> tuple[Ints, Callable[[Ints], Ints]]:
        """For a format with an `end`: the places of the prompts, with room for more, and a function that is given
        one more token of each row and returns their places."""
        raise NotImplementedError

    def read_tokens(self, ops: Ints, written: Ints) -> tuple[Ints, Mask]:
        """The answers in the rows that continue one group of prompts, and which could be read."""
        rows = zip(ops.tolist(), written.tolist(), strict=True)
        answers = [self.read(OPERATORS[op], self.tokenizer.decode(row)) for op, row in rows]
        return np.array([x or 0 for x in answers], object), np.array([x is not None for x in answers])
