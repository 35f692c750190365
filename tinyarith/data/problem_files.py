"""Problems from a user's file: text lines, a table (CSV or TSV), JSON Lines, or one JSON list."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tinyarith.data.reader import Line, read_line, shorten
from tinyarith.errors import InputError
from tinyarith.text_files import read_lines, read_text

# What columns and keys are called, the likeliest first.
_NAMES = {
    "problem": "problem question query expression equation input context prompt instruction exercise task text q",
    "answer": "answer target response completion result output solution label expected correctanswer ans sum",
    "a": "a left x operand1 operanda num1 number1 first lhs",
    "op": "op operator operation sign",
    "b": "b right y operand2 operandb num2 number2 second rhs",
}
_SAMPLE_LINES = 50

Reader = Callable[[], Line]


class Entry(NamedTuple):
    """One line of a file: a problem, or the reason why it is none."""

    line: int
    content: Line | str


def entries(path: Path) -> Iterator[Entry]:
    suffix = path.suffix.lower()
    opens_a_list = suffix == ".jsonl" and next(read_lines(path), "").lstrip().startswith("[")
    if (suffix == ".json" or opens_a_list) and (records := _json_list(path)) is not None:
        return _attempt((number, partial(_from_record, record)) for number, record in enumerate(records, 1))
    lines = read_lines(path)
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    everything = itertools.chain(sample, lines)
    delimiters = ",;\t" if suffix in (".csv", ".tsv") else "\t" if any("\t" in x for x in sample) else ""
    if not delimiters or any(line.lstrip().startswith("{") for line in sample):
        return line_entries(everything)
    return _attempt(_table_rows(everything, max(delimiters, key=partial(_problems_found, sample)), path))


def line_entries(lines: Iterable[str]) -> Iterator[Entry]:
    return _attempt((number, partial(_from_line, line)) for number, line in enumerate(lines, 1) if _has_text(line))


def _attempt(readers: Iterable[tuple[int, Reader]]) -> Iterator[Entry]:
    for number, read in readers:
        try:
            yield Entry(number, read())
        except InputError as error:
            yield Entry(number, str(error))


def _has_text(line: str) -> bool:
    return bool(line.strip().strip("\ufeff\x1a")) and not line.lstrip().startswith("#")


def _from_line(line: str) -> Line:
    if not line.lstrip("\ufeff \t").startswith(("{", '"')):
        return read_line(line)
    try:
        return _from_record(_parse_json(line.lstrip("\ufeff").strip().removesuffix(",")))
    except (ValueError, RecursionError):
        raise InputError(f"{shorten(line)}: this is not valid JSON") from None


def _parse_json(text: str) -> Any:
    return json.loads(text, parse_int=str, parse_float=str)  # numbers stay as they were written


def _json_list(path: Path) -> list[Any] | None:
    """The records of a file that is one JSON list, or an object that holds one. Others are JSON Lines."""
    try:
        document = _parse_json(read_text(path))
    except (ValueError, RecursionError):
        return None
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        document = [document] if _columns(document) else document.get("examples") or max(lists, key=len, default=None)
    return document if isinstance(document, list) else None


def _columns(names: Iterable[str]) -> dict[str, int]:
    """Where each part of a problem stands among these names, or nothing if they name no problem."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    found: dict[str, int] = {}
    for part, known in _NAMES.items():
        for name in known.split():
            if places := [i for i, other in enumerate(plain) if other in (name, name + "s")]:
                found.setdefault(part, places[0])
    if "problem" in found and "answer" not in found and "b" not in found and "a" in found:
        found["answer"] = found["a"]  # as in Q and A
    return found if "problem" in found or {"a", "op", "b"} <= found.keys() else {}


def _from_record(record: Any) -> Line:
    if isinstance(record, str):
        return read_line(record)
    if not isinstance(record, dict) or not (columns := _columns(record)):
        raise InputError('this record has no key that names a problem, such as "problem" or "question"')
    values = [value[0] if isinstance(value, list) and len(value) == 1 else value for value in record.values()]
    return _from_columns(["" if value is None else str(value) for value in values], columns)


def _from_columns(cells: list[str], columns: dict[str, int]) -> Line:
    named = {part: cells[place].strip().removeprefix("'") for part, place in columns.items() if place < len(cells)}
    if {"a", "op", "b"} <= columns.keys():
        parts = [named.get(part, "") for part in ("a", "op", "b")]
        if not all(parts):
            raise InputError(f"{shorten(' '.join(parts))}: an operand or the operator is missing")
        line = read_line(" ".join(parts))
    else:
        line = read_line(named.get("problem", ""))
    return line._replace(label=named.get("answer") or line.label)


def _from_cells(cells: list[str], header: list[str], delimiter: str) -> Line:
    if header:
        if len(cells) > len(header):
            raise InputError(f"{shorten(delimiter.join(cells))}: there are more cells than the header names")
        return _from_columns(cells, _columns(header))
    cells = [cell for cell in cells if cell.strip() not in ("", "=")]
    if len(cells) in (3, 4) and not re.search(r"\d", cells[1]):
        return _from_columns(cells, {"a": 0, "op": 1, "b": 2, "answer": 3})
    if len(cells) > 2:
        raise InputError(f"{shorten(delimiter.join(cells))}: name the columns in a header, as problem and answer")
    return _from_columns(cells, {"problem": 0, "answer": 1})


def _table_rows(lines: Iterable[str], delimiter: str, path: Path | None = None) -> Iterator[tuple[int, Reader]]:
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    number = 1
    try:
        for cells in rows:
            while cells and not cells[-1].strip():
                cells.pop()
            if not any(character.isdecimal() for cell in cells[:1] for character in cell[:1]) and _columns(cells):
                header = cells
            elif _has_text("".join(cells)) and not cells[0].startswith("sep="):
                yield number, partial(_from_cells, cells, header, delimiter)
            number = rows.line_num + 1
    except csv.Error as error:
        if path:  # a sample may end inside a cell, and the wrong delimiter may trip on a quote
            raise InputError(f"line {number} of {path} is not a well-formed table row ({error})") from None


def _problems_found(sample: list[str], delimiter: str) -> int:
    return sum(isinstance(entry.content, Line) for entry in _attempt(_table_rows(sample, delimiter)))
