"""Scoring a model on a user's file, in memory that does not grow with the file."""

import bisect
import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tinyarith.data.long_numbers import fold, to_text
from tinyarith.data.problems import Problem
from tinyarith.data.task import Task
from tinyarith.data.text.problems import TextProblem
from tinyarith.errors import InputError, MissingDataError
from tinyarith.evaluation.model import Model, in_chunks
from tinyarith.evaluation.model_pair import ModelPair
from tinyarith.evaluation.report import LISTED, Report
from tinyarith.problem_files import records, worksheets
from tinyarith.problem_files.reader import Line, read_label, shorten
from tinyarith.problem_files.reading import Reading
from tinyarith.problem_files.worksheets import Columns, Entry
from tinyarith.tasks.arithmetic import ArithmeticTask
from tinyarith.tasks.own.task import OwnTask
from tinyarith.tasks.own.task_file import LONGEST_EXAMPLE
from tinyarith.util.progress import progress_bar


@dataclass
class Remarks:
    """Lines of a file, each with a reason."""

    listed: list[tuple[int, str]] = field(default_factory=list)
    count: int = 0

    def add(self, line: int, reason: str) -> None:
        self.count += 1
        if self.count <= LISTED:
            bisect.insort(self.listed, (line, reason), key=lambda remark: remark[0])

    def to_json(self) -> list[dict[str, Any]]:
        return [{"line": line, "reason": reason} for line, reason in self.listed]


@dataclass
class FileReport(Report):
    skipped: Remarks = field(default_factory=Remarks)
    mislabelled: Remarks = field(default_factory=Remarks)
    repeats: int = 0
    long_problems: int = 0  # which went to the second model of a pair
    training_side: int | None = 0  # None if the model's own data is not at hand
    columns: Columns = field(default_factory=Columns)  # of a worksheet
    taken: str = ""  # for any other file, what was taken for the prompt and the completion

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "skipped": self.skipped.to_json(),
            "skipped_count": self.skipped.count,
            "mislabelled": self.mislabelled.to_json(),
            "mislabelled_count": self.mislabelled.count,
            "repeats": self.repeats,
            "long_problems": self.long_problems,
            "training_side": self.training_side,
            "columns": [{"problem": problem, "answer": answer} for problem, answer in self.columns.taken],
            "unused_columns": self.columns.unused,
            "taken": self.taken,
        }


def score_file(
    scored: Model | ModelPair, path: Path, progress: bool = False, reading: Reading | None = None
) -> FileReport:
    models = scored if isinstance(scored, ModelPair) else ModelPair(scored)
    report, predictor_of = FileReport(), cache(lambda model: model.predictor)
    entries = file_entries(models.first.task, path, reading or Reading(), report)
    accepted = filter(None, (take_entry(models, entry, report) for entry in entries))
    # A database with no name lives in a temporary file, so the problems seen so far take no memory.
    with closing(sqlite3.connect("")) as seen, progress_bar(None, "scoring", "problem", progress, leave=False) as bar:
        seen.execute("CREATE TABLE seen (problem TEXT PRIMARY KEY) WITHOUT ROWID")
        for model, chunk in _by_model(models, accepted):
            problems = model.task.gather(chunk)
            report.add(problems, predictor_of(model).answer(problems, bar.update))
            report.long_problems += len(chunk) * (model is not models.first)
            try:
                new = seen.executemany("INSERT OR IGNORE INTO seen VALUES (?)", ([str(p)] for p in chunk)).rowcount
            except sqlite3.OperationalError as error:
                raise InputError(
                    f"counting the repeats in {path} needs room in the temporary folder ({error})"
                ) from None
            report.repeats += len(chunk) - new
            try:
                trained = itertools.compress(chunk, ~model.task.is_held_out(problems))
                report.training_side = (report.training_side or 0) + sum(map(model.task.is_familiar, trained))
            except MissingDataError:
                report.training_side = None
    if not report.score.total:
        raise nothing_to_score(str(path), report.skipped)
    return report


def _by_model(models: ModelPair, problems: Iterable[Problem]) -> Iterator[tuple[Model, list[Problem]]]:
    for chunk in in_chunks(problems):
        for model in dict.fromkeys(map(models.pick, chunk)):
            yield model, [problem for problem in chunk if models.pick(problem) is model]


def file_entries(task: Task, path: Path, reading: Reading, report: FileReport) -> Iterable[Entry]:
    """A worksheet's problems for a task of arithmetic. For any other, each prompt once, with all of its completions."""
    if isinstance(task, ArithmeticTask):
        report.columns = Columns(reading.prompt_field, reading.completion_field)
        return worksheets.entries(path, report.columns, reading)
    if isinstance(task, OwnTask):
        if task.task_header["marker"]:
            _ = task.file  # or the score would quietly be by exact match
        if reading == Reading() and path.suffix.lower() == task.path.suffix.lower():
            reading = Reading.of(vars(task))
    pairs, faults, report.taken = records.pairs_and_faults(path, reading)
    found = dict[str, tuple[int, dict[str, None]]]()
    for line, prompt, completion in pairs:
        if (length := len(prompt) + len(completion)) > LONGEST_EXAMPLE:
            faults.append((line, f"it has {length:,} characters, and the limit is {LONGEST_EXAMPLE:,}"))
        else:
            found.setdefault(prompt, (line, {}))[1][completion] = None
    entries = (Entry(line, Line(TextProblem(prompt, tuple(each)))) for prompt, (line, each) in found.items())
    return itertools.chain(itertools.starmap(Entry, faults), entries)


def line_entries(task: Task, lines: Iterable[str]) -> Iterator[Entry]:
    if isinstance(task, ArithmeticTask):
        yield from worksheets.line_entries(lines)
        return
    for number, line in enumerate(lines, 1):
        try:
            yield from [Entry(number, Line(task.read(prompt)))] if (prompt := line.rstrip("\n")) else []
        except InputError as error:
            yield Entry(number, str(error))


def take_entry(model: Model | ModelPair, entry: Entry, report: FileReport) -> Problem | None:
    """The entry's problem, or None if the model cannot take it. Skips and wrong labels are noted in the report."""
    try:
        if isinstance(entry.content, str):
            raise InputError(entry.content)
        problem, label = model.accept(entry.content.problem), entry.content.label
    except InputError as error:
        report.skipped.add(entry.line, str(error))
        return None
    try:
        fault = "" if read_label(label) in (None, problem.answer) else "is wrong"
    except InputError as error:
        fault = str(error)
    if fault:
        truth = f"{problem.folded} is {fold(to_text(problem.answer))}"
        report.mislabelled.add(entry.line, f"the answer {shorten(label)} {fault}: {truth}")
    return problem


def nothing_to_score(name: str, skipped: Remarks) -> InputError:
    if not skipped.count:
        return InputError(f"{name} holds no problem: it is empty, or has only a header")
    line, reason = skipped.listed[0]
    return InputError(f"{name} holds no problem for this model: {skipped.count:,} skipped, as line {line}: {reason}")
