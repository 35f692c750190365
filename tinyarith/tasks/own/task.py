"""A task from a user's file. Asking needs only the layout that the checkpoint holds. Training needs the file."""

import logging
import unicodedata
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.data.format import Curriculum
from tinyarith.data.problems import Ints
from tinyarith.data.task import Task, pool_setting, task_setting
from tinyarith.data.text.format import Layout, TextFormat
from tinyarith.data.text.problems import TextProblem, TextProblems, visible
from tinyarith.data.text.task import ListedTask
from tinyarith.errors import InputError, MissingDataError
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own.task_file import MOST_EXAMPLES, TaskFile, no_garbage_collection
from tinyarith.util.settings import whole
from tinyarith.util.shell import command_line

_GENERATED = whole(2, MOST_EXAMPLES)
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class OwnTask(Task, Reading):
    """What pairs, a list and running text have in common."""

    task_header: dict[str, Any] = field(hash=False)  # what a checkpoint keeps of the file: see TaskFile.header
    task_path: str  # where the file is
    task_file: TaskFile | None = field(default=None, repr=False, compare=False)  # if the user has named it this time

    @classmethod
    @abstractmethod
    def read_file(cls, path: Path, settings: dict[str, Any]) -> TaskFile: ...

    @classmethod
    def settings_from_file(cls, path: Path, settings: dict[str, Any]) -> dict[str, Any]:
        with no_garbage_collection(path):
            read = cls.read_file(path, settings)
        if hidden := [x for x in read.layout.characters if not x.isprintable() and x not in "\t\n"]:
            named = ", ".join(f"U+{ord(x):04X} {unicodedata.name(x, '').lower()}".strip() for x in hidden[:5])
            log.warning(f"{path.name} holds characters that do not show, and each is a token of its own: {named}")
        return dict(task=path.name, task_header=read.header, task_path=str(read.path), task_file=read)

    def read_again(self, path: Path) -> TaskFile:
        return self.read_file(path, vars(self))

    @property
    def path(self) -> Path:
        return Path(self.task_path)

    @property
    def fingerprint(self) -> str:
        return self.task_header["fingerprint"]

    @property
    def layout(self) -> Layout:
        return Layout(*(self.task_header[name] for name in Layout._fields))

    @cached_property
    def file(self) -> TaskFile:
        """A checkpoint may come from anyone, so Python is run only when the user names its file."""
        if not self.task_file and self.path.suffix.lower() == ".py":
            flag = command_line("--task", self.path.name)
            raise MissingDataError(f"this needs the model's examples: pass {flag}, or task= in Python")
        if not self.task_file and not self.path.is_file():
            raise MissingDataError(f"the data {self.path} is no longer at its old place: say where it is with --task")
        with no_garbage_collection(self.path):
            file = self.task_file or self.read_again(self.path)
        if file.fingerprint != self.fingerprint:
            raise MissingDataError(
                f"{file.path} does not give the examples that this model was trained on: restore it, or name the "
                "original with --task. To score other examples, use evaluate --file"
            )
        return file

    def split_by_hash(self) -> tuple[TextProblems, TextProblems]:
        problems, places = self.file.problems, self.file.places
        # However small the file, neither side is empty.
        fewest, most = bisect_right(places, places[0]), bisect_left(places, places[-1])
        cut = min(max(bisect_left(places, self.held_out_share), fewest), most)
        if self.file.key is visible:
            return problems[cut:], problems[:cut]
        # A model of release 0.1 was trained on a split that could part two spellings of one prompt.
        trained = {visible(problem.prompt) for problem in problems[cut:]}
        held_out = TextProblems(problem for problem in problems[:cut] if visible(problem.prompt) not in trained)
        return problems[cut:], held_out


@dataclass(frozen=True, kw_only=True)
class OwnPairs(OwnTask, ListedTask):
    pool: int = pool_setting()
    generate: int = task_setting(100_000, _GENERATED, "examples to take from FILE.py")

    @classmethod
    def read_file(cls, path: Path, settings: dict[str, Any]) -> TaskFile:
        """The file is read before there is a recipe, so `generate` is checked here."""
        generate = settings.get("generate")
        if generate is not None and not _GENERATED.allows(generate):
            raise InputError(f"--generate must be {_GENERATED.wanted}, not {generate}")
        if generate and path.suffix.lower() != ".py":
            raise InputError("--generate is for --task FILE.py only: to train on part of a file, use --pool")
        return TaskFile.read(path, generate or cls.generate, Reading.of(settings))

    def read_again(self, path: Path) -> TaskFile:
        return TaskFile.read_again(path, self.generate, self.fingerprint, Reading.of(vars(self)))

    @cached_property
    def format(self) -> TextFormat:
        self.check_split("ordered")
        self.check_format(TextFormat.name)
        return TextFormat(self.layout)

    @property
    def description(self) -> str:
        layout = self.format.layout
        lengths = " to ".join(map(str, sorted({layout.shortest_prompt, layout.longest_prompt})))
        return f"{self.path.name}, whose prompts have {lengths} characters"

    @cached_property
    def sides(self) -> tuple[TextProblems, TextProblems]:
        training, held_out = self.split_by_hash()
        return training[: self.pool or None], held_out

    @property
    def curriculum(self) -> Curriculum:
        return Curriculum(*self.task_header.get("curriculum", ()))

    def draw_at(self, stage: int, count: int, rng: np.random.Generator) -> TextProblems:
        if stage == len(self.curriculum.starts) - 1:
            return self.draw(count, rng)
        rows = np.flatnonzero(self._first_stages <= stage)
        return self.sides[0][rng.choice(rows, count, replace=count > len(rows))]

    @cached_property
    def _first_stages(self) -> Ints:
        stages = np.array([self.file.first_stages[problem.prompt] for problem in self.sides[0]])
        if stages.min():
            raise InputError(f"{self.path.name}: first_stage gives 0 for none of the prompts to train on")
        return stages

    def accept(self, problem: TextProblem) -> TextProblem:
        return super().accept(problem)._replace(marker=self.task_file.marker if self.task_file else None)

    def is_familiar(self, problem: TextProblem) -> bool:
        return self.format.layout.shortest_prompt <= len(problem.prompt) <= self.format.layout.longest_prompt

    def sample(self) -> TextProblems:
        characters, _, prompt, _, example = self.format.layout
        text = characters * (example // len(characters) + 1)
        return TextProblems([TextProblem(text[:prompt], (text[prompt:example],))])

    def every_problem(self) -> TextProblems:
        return self.file.problems
