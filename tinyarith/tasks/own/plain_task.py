"""A user's text with no prompts. It has no right answers, so its score is the loss on held-out text."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tinyarith.data.text.plain import PlainText
from tinyarith.data.text.problems import TextProblem, TextProblems, composed, quoted
from tinyarith.errors import InputError
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own.task import OwnTask


@dataclass(frozen=True, kw_only=True)
class PlainTask(OwnTask):
    pieces: ClassVar[str]  # what its texts are called

    @property
    @abstractmethod
    def format(self) -> PlainText: ...

    @abstractmethod
    def texts_of(self, path: Path, reading: Reading) -> list[tuple[int, str]]:
        """Another file, cut up for scoring. Each text comes with the number of its line."""

    def plain_format(self, positions: int, are_items: bool) -> PlainText:
        self.check_split("ordered")
        self.check_format(PlainText.name)
        return PlainText(self.layout.characters, positions, are_items)

    def check_characters(self, text: str) -> None:
        if unknown := set(text).difference(self.format.characters):
            character = quoted(min(unknown, key=text.index))
            raise InputError(f"{TextProblem(text).folded} holds {character}, which is nowhere in this model's data")

    def accept(self, problem: TextProblem) -> TextProblem:
        self.check_characters(problem.prompt)
        special = len(self.format.before + self.format.after)
        fewest, most = max(2 - special, 1), self.format.longest_line - special
        if not fewest <= len(problem.prompt) <= most:
            raise InputError(f"{problem.folded} must have {fewest} to {most:,} characters for this model")
        return problem._replace(completions=("",))

    def read(self, text: str, completion: str | None = None) -> TextProblem:
        return self.accept(TextProblem(composed(text + (completion or ""))))

    def gather(self, problems: list[TextProblem]) -> TextProblems:
        return TextProblems(problems)

    def sample(self) -> TextProblems:
        length = self.format.longest_line - len(self.format.before + self.format.after)
        return TextProblems([self.read((self.format.characters * length)[:length])])
