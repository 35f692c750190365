"""One long text, learned in windows. Its end is held out in one piece, and no training window reaches into that."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.data.problems import Ints, Mask
from tinyarith.data.task import Part, task_setting
from tinyarith.data.text.plain import PlainText
from tinyarith.data.text.problems import TextProblem, TextProblems, composed
from tinyarith.errors import InputError
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own.plain_task import PlainTask
from tinyarith.tasks.own.task_file import TaskFile, no_token_in
from tinyarith.text_files import read_text
from tinyarith.util.settings import whole


@dataclass(frozen=True, kw_only=True)
class RunningText(PlainTask):
    pieces = "windows"
    context: int = task_setting(64, whole(2, 8192), "characters that the model reads at once")

    @classmethod
    def read_file(cls, path: Path, settings: dict[str, Any]) -> TaskFile:
        if not (text := _text(path, Reading.of(settings))).strip():
            raise InputError(f"{path} holds no text")
        return TaskFile.of(path, [TextProblem(text, ("",))], "it is one running text (--read-as)", key=str)

    def texts_of(self, path: Path, reading: Reading) -> list[tuple[int, str]]:
        text, line, windows = _text(path, reading), 1, []
        for start in range(0, len(text) - 1, self.context):
            windows.append((line, text[start : start + self.context + 1]))
            line += text.count("\n", start, start + self.context)
        return windows

    @cached_property
    def format(self) -> PlainText:
        return self.plain_format(self.context, are_items=False)

    @property
    def description(self) -> str:
        return f"the text {self.path.name}"

    @cached_property
    def sides(self) -> tuple[str, str]:
        """The training text and the held-out text."""
        text = next(iter(self.file.problems)).prompt
        cut = int(len(text) * (1 - self.held_out_share))
        if (shorter := min(cut, len(text) - cut)) <= self.context:
            cure = f"pass --context {shorter - 1} or less, or " if shorter > 2 else ""
            raise InputError(
                f"{self.path.name} is too short for --context {self.context}: a window needs {self.context + 1} "
                f"characters, and it has {cut:,} to train on and {len(text) - cut:,} to hold out. "
                f"To go on, {cure}use a longer text"
            )
        return text[:cut], text[cut:]

    def draw(self, count: int, rng: np.random.Generator) -> TextProblems:
        training = self.sides[0]
        return self._windows(training, rng.integers(len(training) - self.context, size=count))

    def is_held_out(self, problems: TextProblems) -> Mask:
        return np.array([problem.prompt not in self.sides[0] for problem in problems], bool)

    def first(self, part: Part, limit: int) -> TextProblems:
        """Windows that share no target, so all the held-out ones together count each character once."""
        text = self.sides[part != "training"]
        starts = self.context * np.random.default_rng(0).permutation((len(text) - 1) // self.context)
        half = len(starts) // 2
        return self._windows(text, {"training": starts, "final": starts[:half], "monitor": starts[half:]}[part][:limit])

    def _windows(self, text: str, starts: Ints) -> TextProblems:
        return TextProblems(TextProblem(text[start : start + self.context + 1], ("",)) for start in starts.tolist())


def _text(path: Path, reading: Reading) -> str:
    reading.check_fits("text")
    text = composed(read_text(path))
    if fault := no_token_in(text):
        raise InputError(f"{path}: {fault}")
    text = text.rstrip()  # editors differ in how they end a file
    return text + "\n" if "\n" in text else text
