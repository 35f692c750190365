"""Prompts and completions from a user's file of any kind. They are plain text: nothing here knows a tokenizer."""

import itertools
import json
import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tinyarith.data.text.problems import Conversation, composed
from tinyarith.errors import InputError
from tinyarith.problem_files.kinds import kind_of_file
from tinyarith.problem_files.pairs import json_records, tables, text_lines
from tinyarith.problem_files.pairs.names import IN_FRONT, Choice, choose, plain
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import LARGEST_FILE, WITHOUT_PROMPTS, Fields, Reading, Records
from tinyarith.problem_files.workbook import Formatted
from tinyarith.text_files import read_lines, read_text


class Pair(NamedTuple):
    line: int
    prompt: str
    completion: str


class Pairs(NamedTuple):
    pairs: list[Pair]
    faults: list[tuple[int, str]]  # each line that gave no pair, with the reason
    taken: str  # one line that says what was taken for the prompt and the completion


def read_pairs(path: Path, reading: Reading | None = None) -> Pairs:
    """Every pair in the file. The first bad record is an error."""
    found = pairs_and_faults(path, reading := reading or Reading())
    for line, reason in found.faults:
        judged = f" (it is read as {kind_of_file(path, reading)}: see --read-as)" if path.suffix == ".txt" else ""
        raise InputError(f"{path}, line {line}: {reason}{judged}")
    return found


def pairs_and_faults(path: Path, reading: Reading, in_front: Sequence[str] = IN_FRONT) -> Pairs:
    """With nothing `in_front`, no field joins the prompt, and no unused field is looked at."""
    records, in_order, note = _records(path, reading)
    choice_for = cache(lambda names: choose(names, reading, in_order, in_front))
    pairs, faults, taken, unused = list[Pair](), list[tuple[int, str]](), "", _Unused(path)
    for line, fields, turns in records:
        if isinstance(fields, str):
            faults.append((line, fields))
        elif isinstance(choice := choice_for(tuple(name for name, _ in fields)), str):
            faults.append((line, choice))
        elif fault := _fault(fields, choice):
            faults.append((line, fault))
        else:
            prompt = "\n".join(filter(None, (fields[column][1] for column in choice.prompt)))
            prompt = composed(prompt)
            if turns and not (reading.prompt_field or reading.completion_field):
                prompt = Conversation(prompt)
                prompt.turns = tuple((role, composed(text)) for role, text in turns)
            pairs.append(Pair(line, prompt, composed(fields[choice.completion][1])))
            taken = taken or _taken(fields, choice, pairs[0], note)
            if in_front and not reading.prompt_field:
                unused.note(pairs[-1], {plain(fields[column][0]): fields[column][1] for column in choice.unused})
    unused.warn()
    return Pairs(pairs, faults, taken)


def _records(path: Path, reading: Reading) -> Records:
    kind = kind_of_file(path, reading)
    if kind in WITHOUT_PROMPTS:
        raise InputError(
            f"{path} is read as {kind}, with no prompts. If it has them, say how with --read-as or --completion-field"
        )
    reading.check_fits(kind)
    if path.suffix.lower() == ".xlsx":
        return tables.from_workbook(path, reading)
    # A JSON list may be one long line.
    lines = [read_text(path)] if path.suffix.lower() == f".{kind}" else list(read_lines(path, LARGEST_FILE))
    if kind == "json":
        return json_records.from_json(lines, path)
    if kind == "table":
        return tables.from_text(lines, path, reading)
    return text_lines.from_markers(lines, path, reading) if kind == "markers" else text_lines.from_alternate(lines)


def _fault(fields: Fields, choice: Choice) -> str:
    for column in (*choice.prompt, choice.completion):
        name, value = fields[column]
        if isinstance(value, Formatted):
            return f"{shorten(name)} is a date, an error or a formatted number: save the sheet as CSV UTF-8"
        if not isinstance(value, str | None):
            return f"{shorten(name)} must be a string or a number, not {shorten(json.dumps(value))}"
    if not any(fields[column][1] for column in choice.prompt):
        return "its prompt is empty"
    return "its completion is empty" if fields[choice.completion][1] is None else ""


def _taken(fields: Fields, choice: Choice, first: Pair, note: str) -> str:
    prompt = " + ".join(shorten(fields[column][0]) for column in choice.prompt)
    return (
        f"the prompt is {prompt} (--prompt-field) and the completion is {shorten(fields[choice.completion][0])} "
        f"(--completion-field), as in {shorten(first.prompt)} -> {shorten(first.completion)}{note and '; '}{note}"
    )


class _Unused:
    """Fields that are neither prompt nor completion. The file is refused if one of them may decide the completion."""

    def __init__(self, path: Path) -> None:
        self.path, self.names = path, dict[str, None]()
        self.first: dict[str, tuple[Pair, dict[str, Any]]] = {}

    def note(self, pair: Pair, fields: dict[str, Any]) -> None:
        if not fields:
            return
        fields = {name: value for name, value in fields.items() if value not in (None, "")}
        earlier, its_fields = self.first.setdefault(pair.prompt, (pair, fields))
        self.names |= dict.fromkeys(fields)
        for name in its_fields | fields if earlier.completion != pair.completion else ():
            if its_fields.get(name) != fields.get(name):
                raise InputError(
                    f"{self.path}: lines {earlier.line} and {pair.line} have one prompt and two completions, and "
                    f"differ in {shorten(name)}. Name the fields of the prompt with --prompt-field, as in a,b"
                )

    def warn(self) -> None:
        if names := ", ".join(map(shorten, itertools.islice(self.names, 20))):
            message = f"{self.path.name} has fields that are neither prompt nor completion: {names}"
            logging.getLogger(__name__).warning(message)
