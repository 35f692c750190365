"""Turning lines of plain text, CSV or JSON Lines into rows of cells."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tinyarith.problem_files import json_rows
from tinyarith.problem_files.csv_rows import DELIMITERS, csv_rows
from tinyarith.problem_files.reader import Line, is_filler, shorten
from tinyarith.problem_files.reading import Record
from tinyarith.problem_files.rows import ANSWER_HEADING, PROBLEM_HEADING, Cell, FileRow
from tinyarith.problem_files.workbook import Formatted

_SAMPLE_LINES = 50
_GAP = re.compile(
    r"(?<![-−+*x×/÷%\s])\s{2,}(?![-−+*x×/÷%\s])|;|, |(?<=[^-+*/\d\s]),|(?<=[\d_□?=\]]) (?=\(?\w{1,3}[.)] )"
)


def file_rows(lines: Iterator[str], path: Path) -> Iterator[FileRow]:
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    everything = itertools.chain(sample, lines)
    if any(line.lstrip().startswith("{") for line in sample):
        delimiters = [""]
    elif path.suffix.lower() in (".csv", ".tsv"):
        delimiters = list(DELIMITERS)
    else:  # in text a comma may be part of a number, so only a header can show that it divides cells
        top = "".join(sample[:1])
        delimiters = ["", *(each for each in ",;" if each in top and not re.search(r"\d", top))]
    delimiter = max(delimiters, key=lambda each: _fit(sample, each))
    if not delimiter:
        return line_rows(everything)
    rows = _with_headings(_csv_rows(everything, delimiter, path), first_is_header=True)
    return _checking_widths(rows, _usual_width(sample)) if delimiter == "," else rows


def line_rows(lines: Iterable[str]) -> Iterator[FileRow]:
    return _with_headings(row for number, line in enumerate(lines, 1) for row in _rows_of_line(number, line))


def workbook_rows(rows: Iterable[tuple[int, list[str | Formatted]]]) -> Iterator[FileRow]:
    def cell(content: str | Formatted) -> Cell:
        """A number counts by its value, however it is shown. A date must not pass for a subtraction."""
        value = content.value if isinstance(content, Formatted) else content
        return Cell(str(value) if isinstance(value, str | int | float) else "a date")

    return _with_headings((FileRow(line, list(map(cell, cells))) for line, cells in rows), first_is_header=True)


def pair_rows(records: Iterable[Record]) -> Iterator[FileRow]:
    for line, fields, _ in records:
        if isinstance(fields, str):
            yield FileRow(line, [Cell(fields)], fault=fields)
        else:
            yield record_row(line, [(name, text or "") for name, text in fields])


def record_row(number: int, fields: json_rows.Fields) -> FileRow:
    headings = tuple(name for name, _ in fields)
    return FileRow(number, [Cell(text) for _, text in fields], headings if any(headings) else ())


def _rows_of_line(number: int, line: str) -> list[FileRow]:
    text = line.lstrip("\ufeff").strip()
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return [record_row(number, each) for each in json_rows.records(json_rows.parse(text.removesuffix(",")))]
    if text.startswith("{"):
        return [FileRow(number, [Cell(text)], fault=f"{shorten(text)}: this is not valid JSON")]
    cells = [Cell(each.strip().strip('"')) for each in re.split(r"[\t|]", line.strip(" \n").strip("|"))]
    return [FileRow(number, [part for cell in cells for part in _side_by_side(cell)])]


def _side_by_side(cell: Cell) -> list[Cell]:
    """Wide gaps, punctuation and numbering divide a worksheet's line, unless that would cut a problem in two."""
    parts = [Cell(each) for each in _GAP.split(cell.text)]
    if len(parts) == 1 or isinstance(cell.content, Line) or not cell.mentions_problem:
        return [cell]
    whole = all(part.mentions_problem or part.is_number or is_filler(part.text) for part in parts)
    return parts if whole else [cell]


def _csv_rows(lines: Iterable[str], delimiter: str, path: Path | None = None) -> Iterator[FileRow]:
    rows = csv_rows(lines, delimiter, path)
    return (
        FileRow(line, list(map(Cell, cells))) for line, cells in rows if not re.fullmatch(r"sep=.?", "".join(cells))
    )


def _fit(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many problems and numbers this delimiter brings out."""
    cells = [cell for row in (_csv_rows(sample, delimiter) if delimiter else line_rows(sample)) for cell in row.cells]
    problems = sum(cell.is_operator or isinstance(cell.content, Line) for cell in cells)
    return problems, sum(cell.is_number for cell in cells)


def _with_headings(rows: Iterable[FileRow], first_is_header: bool = False) -> Iterator[FileRow]:
    """Leaves out blank rows, comments and headers. A row that mentions a problem is none of these."""
    headings: tuple[str, ...] = ()
    table_may_start = True
    for row in rows:
        if row.headings or row.fault or any(cell.mentions_problem for cell in row.cells):
            table_may_start = False
        elif not any(map(str.isalnum, row.text)):
            table_may_start = table_may_start or not row.text
            continue
        elif _is_comment(row):
            continue
        elif _is_header(row, table_may_start, first_is_header and row.line == 1):
            headings, table_may_start = tuple(cell.text for cell in row.cells), False
            continue
        elif any(cell.is_operator for cell in row.cells):
            table_may_start = False
        yield row._replace(headings=row.headings or headings)


def _is_comment(row: FileRow) -> bool:
    """A comment starts with `#`. But `#1`, a heading `#` and a spreadsheet's `#N/A` among numbers are not."""
    return bool(re.match(r"#(?!\d| \| )", row.text)) and not any(cell.is_number for cell in row.cells)


def _is_header(row: FileRow, table_may_start: bool, may_be_one_word: bool) -> bool:
    names = [cell.text for cell in row.cells if cell.text]
    if names == [str(place) for place in range(len(names))]:  # what pandas calls columns that have no names
        return table_may_start
    if any(cell.is_number for cell in row.cells):
        return False
    known = any(PROBLEM_HEADING.fullmatch(name) or ANSWER_HEADING.fullmatch(name) for name in names)
    return known or (table_may_start and (len(row.cells) > 1 or (may_be_one_word and " " not in row.text)))


def _usual_width(sample: list[str]) -> int:
    widths = Counter(len(row.cells) for row in _csv_rows(sample, ",") if row.cells)
    return max(widths, key=widths.__getitem__, default=0)


def _checking_widths(rows: Iterable[FileRow], usual: int) -> Iterator[FileRow]:
    """Flag rows with too many cells. Without quotes, 1,234+5 falls into two cells and would be read as 234+5."""
    for row in rows:
        too_wide = len(row.cells) > (len(row.headings) or usual)
        if too_wide and (row.headings or (row.cells[0].is_number and row.cells[1].mentions_problem)):
            fault = "this row has more cells than its table has columns: put quotes round a number with a comma"
            row = row._replace(fault=f"{shorten(','.join(cell.text for cell in row.cells))}: {fault}")
        yield row
