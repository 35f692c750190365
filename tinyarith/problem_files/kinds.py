"""What kind of file a user has brought, judged from its name and its first lines."""

import itertools
import re
from contextlib import closing
from pathlib import Path

from tinyarith.errors import InputError
from tinyarith.problem_files.pairs import tables, text_lines
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import LARGEST_FILE, Reading
from tinyarith.text_files import read_lines

_BY_SUFFIX = {".jsonl": "json", ".json": "json", ".csv": "table", ".tsv": "table", ".xlsx": "table", ".md": "text"}
SUFFIXES = (*_BY_SUFFIX, ".txt")
_DIVIDERS = ("=>", "->", "=", "|", ";", ",", ":")
_SENTENCE_END = re.compile(r"[.,;:!?。、，！？।][\"'”’)]*$")


def kind_of_file(path: Path, reading: Reading) -> str:
    """One of reading.KINDS."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} must be a file that ends in {', '.join(SUFFIXES)}")
    if suffix == ".xlsx" and reading.read_as not in (None, "table"):
        raise InputError(f"a workbook is read as a table: for --read-as {reading.read_as}, save it as a .txt file")
    if reading.read_as or suffix in (".jsonl", ".json", ".xlsx", ".md"):
        return reading.read_as or _BY_SUFFIX[suffix]
    with closing(read_lines(path, LARGEST_FILE)) as lines:  # type: ignore[type-var]
        sample = list(itertools.islice(filter(None, (line.strip() for line in lines)), text_lines.SAMPLE))
    if tables.find_header(sample, reading):
        return "table"
    if sample and re.match(r'(\[\s*)?\{\s*"', "".join(sample[:3])):
        return "json"
    if (suffix not in _BY_SUFFIX or reading.completion_field) and text_lines.find_markers(sample, reading):
        return "markers"
    if suffix in _BY_SUFFIX or 2 * sum("\t" in line for line in sample) > len(sample):
        return "table"
    return _kind_of_lines(sample, path)


def _kind_of_lines(sample: list[str], path: Path) -> str:
    if text_lines.sign_of_questions(sample):
        return "alternate"
    longer = text_lines.alternates(sample, lambda first, second: len(first) > 1.5 * len(second), fewest=4)
    if longer or (len(sample) > 6 and text_lines.sign_of_questions(sample[1:])):
        raise InputError(
            f"{path} may hold questions and answers on alternate lines. If it does, from its first line on, "
            "pass --read-as alternate. If not, pass --read-as list or --read-as text"
        )
    for divider in _DIVIDERS if len(sample) > 2 else ():
        divided = [line for line in sample if line.count(divider) == 1 and not line.endswith(divider)]
        if len(divided) >= 0.7 * len(sample):
            raise InputError(
                f"the lines of {path} hold {divider!r} once, as {shorten(divided[0])} does. If that divides a prompt "
                f'from its completion, pass --completion-field="{divider}". If not, pass --read-as list or text'
            )
    words, characters = sum(len(line.split()) for line in sample), sum(map(len, sample))
    are_short = words <= 4 * len(sample) and characters <= 60 * len(sample)
    return (
        "list" if are_short and 5 * sum(bool(_SENTENCE_END.search(line)) for line in sample) < len(sample) else "text"
    )
