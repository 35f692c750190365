"""A format from a user's own file, which defines `working(a, op, b)` and `read(op, written)`.

If the file has STAGES, `working` takes the stage too.
"""

import copy
import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinyarith.data.batch import Batch, Prompts, Role
from tinyarith.data.format import SPARE_POSITIONS, Format, Step
from tinyarith.data.long_numbers import to_text
from tinyarith.data.problems import Problem, Problems
from tinyarith.data.scripts import END, START
from tinyarith.data.task import Task
from tinyarith.data.tokenizer import Tokenizer
from tinyarith.errors import InputError
from tinyarith.tasks.stages import curriculum_of
from tinyarith.text_files import read_text
from tinyarith.user_code import attempt, run_source
from tinyarith.util.shell import command_line

LONGEST_WORKING = 2000


@dataclass(frozen=True)
class FormatFile:
    """Holds the source, so that a worker on another machine needs no copy of the file."""

    name: str
    source: str

    @classmethod
    def read(cls, path: Path) -> "FormatFile":
        return cls(path.name, read_text(path))


class UserFormat(Format):
    """The prompt is ours, so that no arithmetic can hide in it. Making one checks its round trip."""

    def __init__(self, file: FormatFile, samples: list[Problem], padded: bool) -> None:
        self.name, self.padded = file.name, padded
        namespace = run_source(file.name, file.source)
        if "METHOD" in namespace and "working" not in namespace:
            raise InputError(f"{self.name} declares a method, so it needs --task method")
        for function in ("working", "read"):
            if not callable(namespace.get(function)):
                raise InputError(f"{self.name} defines no function `{function}`: see `examples --template`")
        self._working, self._read = namespace["working"], namespace["read"]
        self.curriculum = curriculum_of(self.name, namespace)
        last = len(self.curriculum.starts) - 1
        self._stage = (last,) if "STAGES" in namespace else ()

        lines = [(self.prompt(problem), self._round_trip(problem)) for problem in samples]
        # The model is never asked in an earlier stage, so their workings need not be read back.
        earlier = [
            self.at_stage(stage).working(problem) for stage in range(last) for problem in samples[:: 1 + last // 4]
        ]
        text = "".join(prompt + working for prompt, working in lines) + "".join(earlier)
        does = text + (repr(tuple(self.curriculum)) if last else "")
        self.tokenizer = Tokenizer("0123456789" + "".join(sorted(set(text) - set("0123456789"))))
        self.fingerprint = hashlib.sha256(does.encode("utf-8")).hexdigest()[:16]  # of what the file does
        self.shortest_prompt = min(len(prompt) for prompt, _ in lines)
        self.longest_working = max(len(working) for _, working in lines) + SPARE_POSITIONS
        self._room = max([self.longest_working, *(len(working) + SPARE_POSITIONS for working in earlier)])
        self.longest_line = max(len(prompt) for prompt, _ in lines) + self._room
        self.max_length = self.longest_line + SPARE_POSITIONS

    def at_stage(self, stage: int) -> Format:
        format = copy.copy(self)
        format._stage = (stage,) if self._stage else ()
        return format

    def prompt(self, problem: Problem) -> str:
        a, op, b, _ = problem
        return START + (f"{a:03}{op[0]}{b:03}=" if self.padded else f"{a}{op}{b}=")

    def steps(self, problem: Problem, written: str = "") -> list[Step]:
        text = attempt(self.name, f"working({problem})", lambda: self._working(*problem[:3], *self._stage))
        if not isinstance(text, str) or START in text or END in text or len(text) > LONGEST_WORKING:
            raise InputError(
                f"{self.name}: the working for {problem} must be a string of at most {LONGEST_WORKING} "
                f"characters, without {START} or {END}"
            )
        return [Step("working", text + END)]

    def read(self, op: str, written: str) -> int | None:
        text, ended, _ = written.partition(END)
        try:
            answer = self._read(op, text) if ended else None
        except Exception:  # a model can write anything, and what cannot be read is a wrong answer
            return None
        return answer if isinstance(answer, int) else None

    def show(self, text: str) -> str:
        return text.removeprefix(START).partition(END)[0]

    def lay_out(self, problem: Problem, written: str) -> list[str]:
        return []

    def encode(self, problems: Problems, rng: np.random.Generator | None = None) -> Batch:
        lines = [(self.prompt(problem), self.working(problem)) for problem in problems]
        lengths = np.array([len(prompt) + len(working) for prompt, working in lines])
        tokens = np.zeros((len(lines), lengths.max()), np.int32)
        roles = np.full(tokens.shape, Role.GIVEN, np.int8)
        for row, (prompt, working) in enumerate(lines):
            if len(working) > self._room:
                raise InputError(f"{self.name}: the working after {prompt[1:]} is far longer than its others")
            tokens[row, : lengths[row]] = self.tokenizer.encode(prompt + working)
            roles[row, len(prompt) : lengths[row]] = Role.STEP
        return Batch(tokens, roles, lengths)

    def prompts(self, problems: Problems) -> list[Prompts]:
        prompts = [self.tokenizer.encode(self.prompt(problem)) for problem in problems]
        lengths = np.array([len(prompt) for prompt in prompts])
        groups = [np.flatnonzero(lengths == length) for length in sorted(set(lengths.tolist()))]
        return [Prompts(rows, np.array([prompts[row] for row in rows]), self.longest_working) for rows in groups]

    def _round_trip(self, problem: Problem) -> str:
        working = self.working(problem)
        answer = attempt(self.name, f"read({working[:-1]!r})", lambda: self._read(problem.op, working[:-1]))
        if not isinstance(answer, int) or answer != problem.answer:
            raise InputError(
                f"{self.name} fails its round trip: for {problem} it writes {working[:-1]!r} "
                f"and reads back {answer!r}, not {problem.answer}"
            )
        # Picking digits out of a text of sevens gives sevens. Adding them up gives other digits.
        for text in (working, re.sub("[1-9]", "7", working), re.sub("[0-9]", "7", working)):
            picked = answer if text is working else self.read(problem.op, text)
            if picked is not None and Counter(digits := to_text(abs(picked))) - Counter(text):
                raise InputError(
                    f"{self.name}: from {text[:-1]!r} it reads {digits}, whose digits are not all there, "
                    "so `read` does arithmetic that the model should do"
                )
        return working


def users_file(task: Task, *built_in: str) -> FormatFile | None:
    """The file of the task's format, if that is the user's. Otherwise the format must be one of the built-in ones."""
    if not task.format_name.endswith(".py"):
        task.check_format(*built_in, "FILE.py")
    elif task.format_file is None:
        flag = command_line("--format", task.format_name)
        raise InputError(f"it was trained on a format of your own: pass {flag} again")
    return task.format_file
