"""A prompt with its right completions. It stands wherever an arithmetic `Problem` does."""

import copy
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data.long_numbers import fold
from tinyarith.data.problems import NO_OPERATOR, Ints, Mask

Marker = Callable[[str, str], bool]  # the prompt and what the model wrote -> whether that is right
_NO_WIDTH = re.compile("[\u200b-\u200f\u2060\ufeff]")


def quoted(text: str) -> str:
    """In quotes and on one line, so that spaces and line breaks can be seen."""
    return json.dumps(text, ensure_ascii=False)


def composed(text: str) -> str:
    """An accented letter as one character, however it was typed, so that a prompt has one spelling."""
    return unicodedata.normalize("NFC", text)


def visible(text: str) -> str:
    """A prompt as a reader sees it: with no outer white space, no runs of it, and no character that has no width."""
    return " ".join(_NO_WIDTH.sub("", text).split())


class Conversation(str):
    """A prompt that joins the turns of a chat. A model with a chat template is given them with their roles."""

    turns: tuple[tuple[str, str], ...]


class TextProblem(NamedTuple):
    prompt: str
    completions: tuple[Any, ...] = ()  # each is right. There is none for a prompt that is not in the data.
    marker: Marker | None = None

    def __str__(self) -> str:
        return self.prompt

    @property
    def folded(self) -> str:
        return quoted(fold(self.prompt, "characters"))

    @property
    def asked(self) -> str:
        return self.folded

    @property
    def is_long(self) -> bool:
        return False  # the arrays of a text task have one width, whatever is asked

    @property
    def is_huge(self) -> bool:
        return False

    @property
    def answer(self) -> str | None:
        return self.completions[0] if self.completions else None

    def show(self, answer: str) -> str:
        return quoted(answer)

    def mark(self, answer: str | None) -> bool | None:
        """None if there is nothing to mark it by."""
        if self.marker:
            return answer is not None and self.marker(self.prompt, answer)
        return answer in self.completions if self.completions else None


class TextProblems:
    """Many of them, indexed as an array is."""

    def __init__(self, problems: Iterable[TextProblem]) -> None:
        self._rows = np.fromiter(problems, object)

    @classmethod
    def joined(cls, parts: Iterable["TextProblems"]) -> "TextProblems":
        return cls(problem for part in parts for problem in part)

    @property
    def op(self) -> Ints:
        return np.full(len(self), NO_OPERATOR)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice | Ints) -> "TextProblems":
        part = copy.copy(self)
        part._rows = self._rows[rows]
        return part

    def __iter__(self) -> Iterator[TextProblem]:
        return iter(self._rows)

    def mark(self, answers: Ints) -> Mask:
        return np.array([bool(problem.mark(answer)) for problem, answer in zip(self, answers, strict=True)], bool)
