"""A mistake is a small edit to our own code. So it can be run, to recognise it, or planted, to be hunted."""

from functools import cache
from typing import Any, NamedTuple

from tinyarith.classroom.exercises import stubs
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.exercises.topic import Topic
from tinyarith.user_code import run_source


class Mistake(NamedTuple):
    exercise: str
    name: str
    diagnosis: str
    hint: str  # a question or a fact to think about, never the line to write
    edits: tuple[tuple[str, str], ...]  # (right code, wrong code)
    huntable: bool  # it shows on the default model, and training still runs

    @property
    def topic(self) -> Topic:
        return TOPICS[self.exercise.partition(".")[0]]

    def source(self) -> str:
        """Our file, with the mistake in its code and the right formula still in its docstring."""
        *docstring, code = stubs.solution(self.topic).split('"""', 2)
        for right, wrong in self.edits:
            if code.count(right) != 1:
                raise LookupError(f"{self.name} edits {right!r}, which must occur just once in {self.topic.name}")
            code = code.replace(right, wrong)
        return '"""'.join([*docstring, code])

    def functions(self) -> dict[str, Any]:
        return _run(self)


@cache
def _run(mistake: Mistake) -> dict[str, Any]:
    return run_source(mistake.name, mistake.source())
