"""Records from a table: CSV, TSV or a workbook, with or without a header."""

import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tinyarith.errors import InputError
from tinyarith.problem_files.csv_rows import DELIMITERS, csv_rows
from tinyarith.problem_files.pairs.names import COMPLETIONS, PROMPTS, is_known, plain
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import LARGEST_FILE, Reading, Record, Records
from tinyarith.problem_files.workbook import sheet_rows

TITLE_LINES = 20  # that may stand above a header
_SAMPLE = 200  # rows by which a delimiter and a header are judged
_ENCLOSED = re.compile(r'(?<![^\t\n]) *"((?:[^"]|"")*+)"(?![^\t\n])')  # a cell of a TSV file, in quotation marks

Row = tuple[int, list[Any]]  # its line, and its cells


def from_workbook(path: Path, reading: Reading) -> Records:
    return _from_rows(sheet_rows(path, reading.sheet), reading, "")


def from_text(lines: list[str], path: Path, reading: Reading) -> Records:
    if reading.sheet:
        raise InputError(f"--sheet is for a workbook, and {path} is text")
    start, delimiter = find_header(lines, reading) or (0, _delimiter(lines[:_SAMPLE], path))
    lines, quoted = lines[start:], reading.quoted
    if quoted is None:
        quoted = delimiter != "\t" or _tabs_are_quoted(lines, path)
    if quoted:
        usual_limit = csv.field_size_limit(LARGEST_FILE)  # a long cell is left out later, and must not end the file
        try:
            return _from_rows(list(csv_rows(lines, delimiter, path, start + 1)), reading, delimiter)
        finally:
            csv.field_size_limit(usual_limit)
    rows = ((n, line.rstrip(f"{delimiter} \n").split(delimiter)) for n, line in enumerate(lines, start + 1))
    found = _from_rows(rows, reading, delimiter)
    as_text = "; quotation marks are part of the text (--quoted)" if any('"' in line for line in lines) else ""
    return found._replace(note=(found.note + as_text).removeprefix("; "))


def find_header(lines: list[str], reading: Reading) -> tuple[int, str] | None:
    """The first line that names a prompt and a completion, and its delimiter."""
    for start, delimiter in itertools.product(range(min(len(lines), TITLE_LINES + 1)), DELIMITERS):
        if any(_names_both(cells, reading) for _, cells in csv_rows([lines[start]], delimiter)):
            return start, delimiter
    return None


def _names_both(cells: list[Any], reading: Reading) -> bool:
    names = {plain(str(cell)) for cell in cells}
    given = {plain(name) for name in (reading.prompt_field, reading.completion_field) if name and not name.isdecimal()}
    named = given <= names if given else not (names.isdisjoint(PROMPTS) or names.isdisjoint(COMPLETIONS))
    return named and len(cells) > 1 and reading.header is not False


def _delimiter(lines: list[str], path: Path) -> str:
    """With no header to go by, it is the one that cuts the most lines into one number of cells."""
    if 2 * sum("\t" in line.strip() for line in lines) >= (filled := sum(bool(line.strip()) for line in lines)):
        return "\t"
    fits = {}
    for delimiter in DELIMITERS:
        widths = Counter(len(cells) for _, cells in csv_rows(lines, delimiter) if len(cells) > 1)
        fits[delimiter] = max(widths.values(), default=0)
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if not fits[best] or (fits[best] == fits[second] and 2 * fits[best] < filled):
        raise InputError(f"{path} has no two columns: if each line is a text to learn, pass --read-as list")
    if fits[best] == fits[second]:
        raise InputError(
            f"{path} has no header, and both {best!r} and {second!r} could divide its cells: "
            f'say which, as in --completion-field "{second}"'
        )
    return best


def _tabs_are_quoted(lines: list[str], path: Path) -> bool:
    """A spreadsheet puts quotation marks round each cell that needs them, or round all. Many programs never do."""
    text = "".join(lines)
    enclosed, rest = _ENCLOSED.findall(text), _ENCLOSED.sub("", text)
    if not enclosed or '"' in rest:
        return False
    if not any(map(str.isalpha, rest)) or any('"' in cell for cell in enclosed):
        return True
    if any("\n" in cell for cell in enclosed):  # a cell of two lines, unless each line is a whole row
        return len({line.count("\t") for line in lines if line.strip()}) > 1
    if not all(re.search("[,;\t]", cell) for cell in enclosed):
        return False
    logging.getLogger(__name__).warning(
        f"{path.name}: the quotation marks round {shorten(enclosed[0])} may be a spreadsheet's, and are dropped. "
        "--no-quoted keeps them, and --quoted drops them without this warning"
    )
    return True


def _from_rows(rows: Iterable[Row], reading: Reading, delimiter: str) -> Records:
    tidy = ((line, [x.strip().strip("\ufeff\x1a") if isinstance(x, str) else x for x in cells]) for line, cells in rows)
    filled = ((line, cells) for line, cells in tidy if any(cells) and not re.fullmatch("sep=.?", str(cells[0])))
    top = list(itertools.islice(filled, _SAMPLE))
    if not top:
        return Records([])
    named = next((place for place, row in enumerate(top[: TITLE_LINES + 1]) if _names_both(row[1], reading)), None)
    header, note = list[str](), ""
    if named is not None or reading.header or (reading.header is None and _starts_with_header(top)):
        line, cells = top[named or 0]
        header, top = list(map(str, cells)), top[(named or 0) + 1 :]
        note = "" if named is not None and line == 1 else f"line {line} is the header (--no-header)"
    else:
        note = "there is no header (--header)"
    # A row that is wider than the others may have a delimiter in its text.
    widths = Counter(len(cells) for _, cells in top)
    usual = max(widths, key=lambda width: (widths[width], -width), default=0)
    width = max(len(header), usual if not header or delimiter in ("", "\t") else 0)
    # Under a header, a first column with no heading numbers the rows. Any other may hold text.
    names = [
        name if name or (header and not column) else f"column {column + 1}"
        for column, name in enumerate(header + [""] * (width - len(header)))
    ]

    def records() -> Iterator[Record]:
        for line, cells in itertools.chain(top, filled):
            if len(cells) > width:
                cure = f": put quotes round a text that holds {delimiter!r}" if delimiter else ""
                yield Record(line, f"it has more cells than the {'header' if header else 'other rows'}{cure}")
            elif cells != header:
                yield Record(line, [(name, cell or None) for name, cell in itertools.zip_longest(names, cells)])

    return Records(records(), in_order=True, note=note)


def _starts_with_header(top: list[Row]) -> bool:
    """Whether the first row has a usual heading, a word above numbers, or the numbers that pandas gives columns."""
    first, *rest = [list(map(str, cells)) for _, cells in top]
    if [name for name in first if name] == ["0", "1"]:
        return not any(cells[-1].isdecimal() for cells in rest)
    return any(
        (is_known(name) and len(top) > 1)
        or (name[:1].isalpha() and len(rest) > 1 and not any(map(str.isalpha, "".join(column))))
        for name, *column in itertools.zip_longest(first, *rest, fillvalue="")
    )
