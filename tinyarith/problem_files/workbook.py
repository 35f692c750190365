"""The rows of one sheet of an .xlsx workbook."""

import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from tinyarith.errors import InputError
from tinyarith.problem_files.reading import LARGEST_FILE

_MOST_UNPACKED = 5 * LARGEST_FILE  # bytes of XML
_MOST_CELLS = 20_000_000  # counting the empty ones in front of a filled one


class Formatted(NamedTuple):
    """A date, a percentage or the like. A workbook stores its value, and not the text that its author sees."""

    value: Any


def sheet_rows(path: Path, name: str | None = None) -> list[tuple[int, list[str | Formatted]]]:
    """Each row's number, and its cells up to the last that holds something. A formula gives its last result."""
    # Importing it takes longer than answering a problem, so that waits until it is needed.
    from openpyxl import load_workbook  # type: ignore[import-untyped, unused-ignore]

    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
                raise InputError(f"{path} unpacks to more than the limit of {_MOST_UNPACKED // 10**6} MB")
        with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, True, data_only=True)) as book:
            sheets = {sheet.title: _rows(sheet, path) for sheet in book.worksheets if name in (None, sheet.title)}
            titles = ", ".join(map(repr, book.sheetnames))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the library has no class of its own
        raise InputError(f"{path} cannot be read as an .xlsx workbook ({error})") from None
    filled = [rows for rows in sheets.values() if rows]
    if len(filled) > 1 or not sheets:
        raise InputError(f"{path} has the sheets {titles}: name one with --sheet")
    return filled[0] if filled else []


def _rows(sheet: Any, path: Path) -> list[tuple[int, list[str | Formatted]]]:
    sheet.reset_dimensions()  # some programs record a wrong size, and the rows beyond it would be lost
    rows, count = [], 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(row) + 1) > _MOST_CELLS:
            raise InputError(f"{path} passes the limit of {_MOST_CELLS:,} cells, at row {number:,}")
        cells = list(map(_content, row))
        while cells and not str(cells[-1]).strip():
            cells.pop()
        rows += [(number, cells)] if cells else []
    return rows


def _content(cell: Any) -> str | Formatted:
    value = cell.value
    if value is None or (isinstance(value, str) and cell.data_type != "e"):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    is_whole = isinstance(value, int | float) and value == int(value)
    if cell.data_type == "n" and (cell.number_format in ("General", "@") or (is_whole and cell.number_format == "0")):
        return str(int(value)) if is_whole else f"{value:.15g}"  # a spreadsheet shows 15 digits
    return Formatted(value)
