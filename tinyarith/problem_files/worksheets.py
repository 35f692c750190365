"""Problems from a user's file: text lines, a table (CSV, TSV or a workbook), JSON Lines, or JSON.

One rule holds for them all: every problem in a file is either scored or reported. A file becomes rows of cells, a
table's columns are found by what they hold, and `_read_row` accounts for each cell that mentions a problem.
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tinyarith.errors import InputError
from tinyarith.problem_files import json_rows, text_rows
from tinyarith.problem_files.columns import NO_COLUMN, Layout, Table
from tinyarith.problem_files.pairs import text_lines
from tinyarith.problem_files.reader import Line, shorten
from tinyarith.problem_files.reading import LARGEST_FILE, Reading
from tinyarith.problem_files.rows import Cell, FileRow
from tinyarith.problem_files.workbook import sheet_rows
from tinyarith.text_files import read_lines, read_text
from tinyarith.util.settings import flag

_ROWS_AT_ONCE = 200  # which are what a table's columns are judged by
_MOST_NAMED = 20  # columns, in a report


class Entry(NamedTuple):
    """A problem, or the reason why some text is none. A line may have several entries."""

    line: int
    content: Line | str


@dataclass
class Columns:
    """The columns that the user asked for, if any. Reading a file fills in those that were taken."""

    problem: str | None = None
    answer: str | None = None
    taken: list[tuple[str, str | None]] = field(default_factory=list)  # problems, and their answers
    unused: list[str] = field(default_factory=list)  # other columns of numbers, where no answers were found


def entries(path: Path, columns: Columns | None = None, reading: Reading | None = None) -> Iterator[Entry]:
    return _entries(_rows(path, reading or Reading()), columns or Columns(), _ROWS_AT_ONCE)


def line_entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Read problems one line at a time. This never reads ahead, because a person may be typing the lines."""
    return _entries(text_rows.line_rows(lines), Columns(), 1)


def _rows(path: Path, reading: Reading) -> Iterator[FileRow]:
    suffix, read_as = path.suffix.lower(), reading.read_as
    for name in ("header", "quoted", "read_as" if suffix == ".xlsx" else "sheet"):
        if getattr(reading, name) is not None:
            raise InputError(
                f"{flag(name)} has no use for this file of arithmetic, whose problems are found by content"
            )
    if suffix == ".xlsx":
        return text_rows.workbook_rows(sheet_rows(path, reading.sheet))
    top = itertools.islice(read_lines(path) if suffix == ".txt" else (), text_lines.SAMPLE)
    if read_as in ("markers", "alternate") or text_lines.find_markers([x.strip() for x in top if x.strip()], Reading()):
        lines = list(read_lines(path, LARGEST_FILE))
        found = (
            text_lines.from_alternate(lines)
            if read_as == "alternate"
            else text_lines.from_markers(lines, path, reading)
        )
        return text_rows.pair_rows(found.records)
    if suffix == ".json" or (suffix == ".jsonl" and next(read_lines(path), "").lstrip().startswith("[")):
        try:
            records = list(json_rows.document_records(json_rows.parse(read_text(path))))
            return itertools.starmap(text_rows.record_row, enumerate(records, 1))
        except (ValueError, RecursionError):
            pass  # it may be JSON Lines
    return text_rows.file_rows(read_lines(path), path)


def _entries(rows: Iterator[FileRow], columns: Columns, at_once: int) -> Iterator[Entry]:
    layouts: dict[Hashable, Layout] = {}
    while block := list(itertools.islice(rows, at_once)):
        grouped: dict[Hashable, list[FileRow]] = {}
        for row in block:
            grouped.setdefault(_shape(row), []).append(row)
        tables = {shape: Table(alike) for shape, alike in grouped.items()}
        if not layouts:
            _check_asked(columns, list(tables.values()))
        # A table keeps its layout from block to block, once its answers have been found.
        settled = {shape: each for shape, each in layouts.items() if each and None not in each.values()}
        layouts = {shape: settled.get(shape) or _choose(table, columns) for shape, table in tables.items()}
        for row in block:
            shape = _shape(row)
            yield from (Entry(row.line, content) for content in _read_row(row, layouts[shape], tables[shape]))


def _shape(row: FileRow) -> Hashable:
    """Rows are of one table if they have the same headings or, with none, the same pattern of cells."""
    return row.headings or tuple(cell.mentions_problem or cell.is_operator for cell in row.cells)


def _read_row(row: FileRow, layout: Layout, table: Table) -> list[Line | str]:
    if row.fault:
        return [row.fault]
    found: list[Line | str] = []
    used: set[int | None] = set()
    for place, answer in layout.items():
        if not any(row.cell(column).text for column in place):
            continue
        content, label = row.read(place), Cell("") if answer is None else row.cell(answer)
        found.append(content._replace(label=label.text or content.label) if isinstance(content, Line) else content)
        used.update(place)
        if isinstance(content, Line) or isinstance(label.content, str):  # no problem hides behind a skipped one
            used.add(answer)

    scored = {content.problem for content in found if isinstance(content, Line)}
    for column, cell in enumerate(row.cells):
        if column in used or not cell.mentions_problem:
            continue
        if isinstance(cell.content, str):
            found.append(cell.content)
        elif cell.content.problem not in scored:
            found.append(f"{shorten(cell.text)}: {table.name(column)} was not taken for a column of problems")
    return found or [f"{shorten(row.text)}: this is not a problem of the form 123+45"]


def _choose(table: Table, columns: Columns) -> Layout:
    layout = table.layout(columns.problem, columns.answer)
    if layout and (table.headings or len(table.columns) > 1):
        used = {column for place, answer in layout.items() for column in (*place, answer)}
        others = [column for column in table.columns if column not in used] if None in layout.values() else []
        unused = [table.name(column) for column in others if table.could_hold_answers(column)]
        taken = [
            (", ".join(map(table.name, place)), None if answer is None else table.name(answer))
            for place, answer in itertools.islice(layout.items(), _MOST_NAMED)
        ]
        columns.taken = list(dict.fromkeys(columns.taken + taken))[:_MOST_NAMED]
        columns.unused = list(dict.fromkeys(columns.unused + unused))[:_MOST_NAMED]
    return layout


def _check_asked(columns: Columns, tables: list[Table]) -> None:
    names = list(dict.fromkeys(table.name(column) for table in tables for column in table.columns[:_MOST_NAMED]))
    known = f"the file has no such column. Give a heading or a number from 1: it has {', '.join(names[:_MOST_NAMED])}"
    if columns.problem and not any(table.places_called(columns.problem) for table in tables):
        raise InputError(f"--problem-column {shorten(columns.problem)}: {known}")
    if columns.answer and columns.answer != NO_COLUMN and not any(table.called(columns.answer) for table in tables):
        raise InputError(f"--answer-column {shorten(columns.answer)}: {known}")
