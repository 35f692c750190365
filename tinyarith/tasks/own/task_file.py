"""Reading a user's task. A generator is run once, and from then on it is a list of examples, as a data file is."""

import contextlib
import gc
import hashlib
import itertools
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.data.format import Curriculum
from tinyarith.data.text.format import END, SEPARATOR, Layout
from tinyarith.data.text.problems import TextProblem, TextProblems, visible
from tinyarith.errors import InputError
from tinyarith.problem_files import kinds, records
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import LARGEST_FILE, Reading
from tinyarith.tasks.own.generators import Example, Generator, first_examples, sampled_examples
from tinyarith.tasks.stages import curriculum_of
from tinyarith.text_files import read_text
from tinyarith.user_code import attempt, run_source

SUFFIXES = (*kinds.SUFFIXES, ".py")
MOST_EXAMPLES = 1_000_000
LONGEST_EXAMPLE = 2000  # characters of a prompt and its completion together
MOST_CHARACTERS = 5000  # distinct ones
_CHECKED = 200  # examples on which a generator must repeat itself, and its marker must agree with it
_NAMED = 20  # examples, in a warning
_NO_TOKEN = re.compile(f"[{SEPARATOR}{END}\ud800-\udfff]")


def is_task_file(task: str | Path) -> bool:
    return str(task).lower().endswith(SUFFIXES)


def place_of(prompt: str) -> float:
    """From 0 to 1, by a hash. It shuffles and splits the prompts, in the same way whatever else the file holds."""
    return int.from_bytes(hashlib.sha256(prompt.encode()).digest()[:6]) / 2**48


@contextlib.contextmanager
def no_garbage_collection(path: Path) -> Iterator[None]:
    """Python would search the examples for cycles again and again as they pile up. Only a user's code makes any."""
    was_on = gc.isenabled()
    if path.suffix.lower() != ".py":
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass(frozen=True)
class UserMarker:
    """Holds the source, so that it can be sent to another process."""

    name: str
    source: str

    def __call__(self, prompt: str, written: str) -> bool:
        mark = _namespace(self.name, self.source)["mark"]
        try:
            with contextlib.redirect_stdout(sys.stderr):
                return bool(mark(prompt, written))
        except (Exception, SystemExit):  # a model can write anything, and what cannot be marked is wrong
            return False


@dataclass(frozen=True, eq=False)
class TaskFile:
    path: Path
    problems: TextProblems = field(repr=False)  # one for each prompt, in the order of `place_of` their keys
    key: Callable[[str], str]  # prompts with one key stay on one side of the split
    places: np.ndarray = field(repr=False)  # `place_of` each problem's key
    layout: Layout
    fingerprint: str  # of the examples, and not of their order or of how the file was saved
    marker: UserMarker | None
    taken: str  # one line that says how it was read
    curriculum: Curriculum = field(default_factory=Curriculum)
    first_stages: dict[str, int] = field(default_factory=dict, repr=False)  # by prompt: when training takes it in

    @property
    def header(self) -> dict[str, Any]:
        """What a checkpoint keeps of it, which is no example and no code."""
        marker = self.marker and hashlib.sha256(self.marker.source.encode()).hexdigest()[:16]
        staged = {"curriculum": [list(self.curriculum.starts), self.curriculum[1]]} if self.first_stages else {}
        return self.layout._asdict() | {"fingerprint": self.fingerprint, "marker": marker} | staged

    def with_stages(self, source: str) -> "TaskFile":
        """With the curriculum of its Python file, if that has STAGES."""
        names, file = _namespace(self.path.name, source), self.path.name
        if "STAGES" not in names:
            return self
        curriculum, first_stages = curriculum_of(file, names), {}
        if not callable(names.get("first_stage")):
            raise InputError(f"{file} has STAGES, so it needs a function first_stage(prompt)")
        for prompt, *_ in self.problems:
            call = f"first_stage({shorten(prompt)})"
            if (stage := attempt(file, call, partial(names["first_stage"], prompt))) not in range(
                len(curriculum.starts)
            ):
                raise InputError(f"{file}: {call} must be from 0 to {len(curriculum.starts) - 1}, not {stage!r}")
            first_stages[prompt] = int(stage)
        fingerprint = hashlib.sha256(json.dumps([self.fingerprint, curriculum, first_stages]).encode()).hexdigest()[:16]
        return replace(self, curriculum=curriculum, first_stages=first_stages, fingerprint=fingerprint)

    @classmethod
    def of(
        cls,
        path: Path,
        problems: list[TextProblem],
        taken: str,
        key: Callable[[str], str] = visible,
        marker: UserMarker | None = None,
    ) -> "TaskFile":
        """The work is done in the file's order and then shuffled, since that keeps the processor's cache warm."""
        keys = [key(problem.prompt) for problem in problems]
        places = np.array(list(map(place_of, keys)))
        order = np.argsort(places)
        ties = np.flatnonzero(np.diff(places[order]) == 0)
        tied = np.union1d(ties, ties + 1)
        order[tied] = sorted(order[tied], key=lambda row: (places[row], problems[row].prompt))

        as_json = np.array([json.dumps(problem[:2]) for problem in problems], object)[order].tolist()
        moved = np.array([each != problem.prompt for each, problem in zip(keys, problems, strict=True)])[order]
        as_json += [json.dumps(keys[row]) for row in order[moved]]  # another split is another task
        fingerprint = hashlib.sha256(f"[{', '.join(as_json)}]".encode()).hexdigest()[:16]
        shuffled, layout = TextProblems(problems)[order], _layout(problems, path)
        return cls(path.absolute(), shuffled, key, places[order], layout, fingerprint, marker, taken)

    @classmethod
    def read(cls, path: Path, generated: int, reading: Reading, as_at_first: bool = False) -> "TaskFile":
        """`generated` is the most examples to take from a generator. `as_at_first` is explained in `read_again`."""
        examples: Iterable[Example]
        if path.suffix.lower() == ".py":
            reading.check_fits("Python")
            generator, marker = _load_generator(path.name, read_text(path), min(generated, _CHECKED))
            examples, taken = (first_examples if as_at_first else sampled_examples)(path.name, generator, generated), ""
        else:
            pairs, _, taken = (
                records.pairs_and_faults(path, reading, ()) if as_at_first else records.read_pairs(path, reading)
            )
            examples, marker = ((f"line {pair.line}", pair.prompt, pair.completion) for pair in pairs), None
        completions = dict[str, list[str]]()
        for _, prompt, completion in checked(examples, path, warn=not as_at_first):
            completions.setdefault(prompt, []).append(completion)
        problems = [TextProblem(prompt, tuple(sorted(set(each))), marker) for prompt, each in completions.items()]
        key = str if as_at_first else visible
        if all(key(problem.prompt) == key(problems[0].prompt) for problem in problems):
            raise InputError(f"{path} needs two different prompts at least, one to train on and one to hold out")
        file = cls.of(path, problems, taken, key, marker)
        return file.with_stages(read_text(path)) if path.suffix.lower() == ".py" and not as_at_first else file

    @classmethod
    def read_again(cls, path: Path, generated: int, fingerprint: str, reading: Reading | None = None) -> "TaskFile":
        """The examples that a stored model was trained on, if the file still gives them.

        Release 0.1 took a generator's first examples, joined no field to a prompt, split by the exact prompt, and
        took the quotation marks in any table to enclose its cells.
        """
        first = Reading(quoted=True if path.suffix.lower() in (".csv", ".tsv") else None)
        with contextlib.suppress(InputError):
            if (file := cls.read(path, generated, first, as_at_first=True)).fingerprint == fingerprint:
                return file
        return cls.read(path, generated, reading or Reading())


def checked(examples: Iterable[Example], path: Path, warn: bool = True) -> Iterator[Example]:
    """The examples that a model can take. One that is too long is reported and left out."""
    size, too_long = 0, []
    for count, (where, prompt, completion) in enumerate(examples, 1):
        if fault := no_token_in(prompt + completion) if prompt else "its prompt is empty":
            raise InputError(f"{path}, {where}: {fault}")
        size += (length := len(prompt) + len(completion))
        if count > MOST_EXAMPLES or size > LARGEST_FILE:
            raise InputError(f"{path} passes the limit of {MOST_EXAMPLES:,} examples or 100 MB, at {where}")
        if length > LONGEST_EXAMPLE:
            too_long.append(f"{where} ({length:,})")
        else:
            yield where, prompt, completion
    if too_long and warn:
        more = f" and {len(too_long) - _NAMED:,} more" if too_long[_NAMED:] else ""
        logging.getLogger(__name__).warning(
            f"{path.name}: left out for having more than {LONGEST_EXAMPLE:,} characters: "
            f"{', '.join(too_long[:_NAMED])}{more}"
        )


def no_token_in(text: str) -> str:
    found = _NO_TOKEN.search(text)
    return f"it holds U+{ord(found[0]):04X}, which cannot be a token" if found else ""


def _load_generator(name: str, source: str, checked: int) -> tuple[Generator, UserMarker | None]:
    with contextlib.redirect_stdout(sys.stderr):  # what the file prints must not get into --json
        namespace = run_source(name, source)
        if not callable(generator := namespace.get("examples")):
            raise InputError(f"{name} defines no function `examples`: see `tinyarith examples --template task`")
        first = first_examples(name, generator, checked)
        if first != first_examples(name, generator, len(first)):
            raise InputError(f"{name}: examples(rng) gives other examples each time: draw from `rng` and nothing else")
        for _, prompt, completion in first if "mark" in namespace else []:
            call = f"mark({shorten(prompt)}, {shorten(completion)})"
            if not attempt(name, call, lambda: bool(namespace["mark"](prompt, completion))):  # noqa: B023
                raise InputError(f"{name}: {call} must return True, since that is one of the file's own examples")
    return generator, UserMarker(name, source) if "mark" in namespace else None


@cache
def _namespace(name: str, source: str) -> dict[str, Any]:
    with contextlib.redirect_stdout(sys.stderr):
        return run_source(name, source)


def _layout(problems: list[TextProblem], path: Path) -> Layout:
    characters = set("".join(itertools.chain.from_iterable([prompt, *each] for prompt, each, _ in problems)))
    if len(characters) > MOST_CHARACTERS:
        raise InputError(f"{path} has {len(characters):,} different characters, and the limit is {MOST_CHARACTERS:,}")
    prompts, completions = [len(x.prompt) for x in problems], [max(map(len, x.completions)) for x in problems]
    longest = max(map(sum, zip(prompts, completions, strict=True)))
    return Layout("".join(sorted(characters)), min(prompts), max(prompts), max(completions), longest)
