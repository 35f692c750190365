"""What the rest of the package knows of a task: its format, its training problems and its held-out ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from tinyarith.data.format import Curriculum, Format
from tinyarith.data.problems import Mask, Problems
from tinyarith.errors import InputError
from tinyarith.util.settings import check_settings, setting, whole

# Held-out problems are in two parts. "monitor" is scored during a run and may stop it, so "final" is kept apart.
Part = Literal["training", "final", "monitor"]
task_setting = partial(setting, "the task")
pool_setting = partial(task_setting, 0, whole(0, 10_000_000), "train on this many distinct problems (0: no limit)")


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A task supplies the six abstract members. Each field that it declares with `task_setting` becomes a flag."""

    # The settings of the recipe that every task is told.
    format_name: str
    split: str
    held_out_share: float
    positions: str
    format_file: Any = field(default=None, repr=False, compare=False)  # the file of a user's own format

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    @abstractmethod
    def format(self) -> Format: ...

    @property
    @abstractmethod
    def description(self) -> str:
        """It completes the sentence "This model was trained on ..."."""

    @abstractmethod
    def accept(self, problem: Any) -> Any:
        """The problem as the model takes it. Raises InputError, with the reason, if the model cannot take it."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Any:
        """Problems for one batch. None of them is held out."""

    @abstractmethod
    def is_held_out(self, problems: Any) -> Mask: ...

    @abstractmethod
    def first(self, part: Part, limit: int) -> Any:
        """The first problems of one part of the split, in an order that no seed changes."""

    # The rest follows from those.

    @property
    def loss_terms(self) -> tuple[Any, ...]:
        """What the task adds to the cross-entropy: see training/losses.py."""
        return ()

    @property
    def curriculum(self) -> Curriculum:
        return self.format.curriculum

    def draw_at(self, stage: int, count: int, rng: np.random.Generator) -> Any:
        """Problems for one batch in this stage of the curriculum."""
        return self.draw(count, rng)

    def training_side(self, limit: int) -> Any:
        return self.first("training", limit)

    def held_out(self, limit: int) -> Any:
        final = self.first("final", limit)
        return final.joined([final, self.first("monitor", limit - len(final))])

    def read(self, text: str, completion: str | None = None) -> Any:
        """The problem that a person typed, as the model takes it."""
        return self.accept(text)

    def gather(self, problems: list[Any]) -> Any:
        """Single problems, as a list of the kind that `draw` returns."""
        return Problems.of(problems)

    def sample(self) -> Any:
        """A few valid problems, used to test ops. They must not need any file but the checkpoint."""
        return self.draw(2, np.random.default_rng(0))

    def is_familiar(self, problem: Any) -> bool:
        """Whether the training problems include some of this size."""
        return True

    def check_split(self, *splits: str) -> None:
        if self.split not in splits:
            raise InputError(f"this task cannot go with --split {self.split}: choose {' or '.join(splits)}")

    def check_format(self, *formats: str) -> None:
        if self.format_name not in formats:
            raise InputError(f"this task has no format {self.format_name!r}: choose from {', '.join(formats)}")
        if self.format_file:
            raise InputError(f"it was trained on the built-in format {self.format_name}, so your file has no use")
