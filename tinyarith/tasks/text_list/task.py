"""A list with one item on each line. A hash of an item decides its side, so its repeats stay together."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tinyarith.data.text.plain import PlainText
from tinyarith.data.text.problems import TextProblem, TextProblems, composed, visible
from tinyarith.data.text.task import ListedTask
from tinyarith.errors import InputError
from tinyarith.problem_files.pairs.text_lines import filled_lines
from tinyarith.problem_files.reading import LARGEST_FILE, Reading
from tinyarith.tasks.own.plain_task import PlainTask
from tinyarith.tasks.own.task_file import TaskFile, checked
from tinyarith.text_files import read_lines


@dataclass(frozen=True, kw_only=True)
class TextList(PlainTask, ListedTask):
    pieces = "items"

    @classmethod
    def read_file(cls, path: Path, settings: dict[str, Any]) -> TaskFile:
        examples = ((f"line {line}", item, "") for line, item in _items(path, Reading.of(settings)))
        items = [TextProblem(item, ("",)) for _, item, _ in checked(examples, path)]
        if all(visible(item.prompt) == visible(items[0].prompt) for item in items):
            raise InputError(f"{path} needs two different items at least, one to train on and one to hold out")
        return TaskFile.of(path, items, "each line is an item of a list (--read-as)")

    def texts_of(self, path: Path, reading: Reading) -> list[tuple[int, str]]:
        return _items(path, reading)

    @cached_property
    def format(self) -> PlainText:  # type: ignore[override]
        return self.plain_format(self.layout.longest_example + 1, are_items=True)

    @property
    def description(self) -> str:
        return f"the list {self.path.name}"

    @cached_property
    def sides(self) -> tuple[TextProblems, TextProblems]:
        return self.split_by_hash()


def _items(path: Path, reading: Reading) -> list[tuple[int, str]]:
    reading.check_fits("list")
    lines = filled_lines(list(read_lines(path, LARGEST_FILE)))
    return [(line, composed(item)) for line, item in lines[bool(reading.header) :]]
