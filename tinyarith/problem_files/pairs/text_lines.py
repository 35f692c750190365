"""Records from plain lines: between markers, as in `IN: hop OUT: HOP`, or on alternate lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from tinyarith.errors import InputError
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import Reading, Record, Records

SAMPLE = 200  # lines by which a file is judged
_MARKER = re.compile(r"(?<!\S)[^\W\d]\w{0,19}:(?!//)(?=\s*\S)")
# What a question may have, and its answer lack.
_SIGNS: list[Callable[[str], object]] = [
    re.compile(sign).search for sign in (r"[?=？]$", r"[.?]$", r"\d\s*[-+*/x×÷%]\s*\d", r"\S\s+\S", r"[^\W\d]")
]


def filled_lines(lines: list[str]) -> list[tuple[int, str]]:
    """Each line that holds text, with its number and without the white space round it."""
    return [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip().strip("\ufeff\x1a"))]


def find_markers(sample: list[str], reading: Reading) -> tuple[str, str] | None:
    """The marker that starts a record, which may be empty, and the one that divides it."""
    given = [name for name in (reading.prompt_field, reading.completion_field) if name and not name.isdecimal()]
    if given and all(3 * sum(name in line for line in sample) > len(sample) for name in given):
        given.sort(key=lambda name: -sum(line.startswith(name) for line in sample[::2]))
        if len(given) == 2 or not any(map(_MARKER.match, sample)):
            return ("", *given)[-2], given[-1]
    everywhere = Counter(marker for line in sample for marker in dict.fromkeys(_MARKER.findall(line)))
    leading = Counter(found[0] for line in sample if (found := _MARKER.match(line)))
    common = [marker for marker, count in everywhere.items() if 3 * count > len(sample) and count > 1]
    if len(common) < 2 or 3 * leading[common[0]] <= len(sample):
        return None
    return common[0], common[-1]


def from_markers(lines: list[str], path: Path, reading: Reading) -> Records:
    filled = filled_lines(lines)
    if not (markers := find_markers([text for _, text in filled[:SAMPLE]], reading)):
        raise InputError(
            f"{path} has no two markers on its lines: name them with --prompt-field and --completion-field"
        )
    first, second = markers
    divider = re.compile(("(?<!\\w)" if second[0].isalpha() else "") + re.escape(second))

    def records() -> Iterator[Record]:
        for place, (number, text) in enumerate(filled):
            if first and place and text.startswith(second) and not divider.search(filled[place - 1][1]):
                continue  # it was the second line of a record
            if first and not divider.search(text):
                text += "".join(f" {line}" for _, line in filled[place + 1 : place + 2] if line.startswith(second))
            if not text.startswith(first) or len(parts := divider.split(text[len(first) :])) != 2:
                start = f"start with {shorten(first)} and " if first else ""
                yield Record(number, f"{shorten(text)} must {start}hold {shorten(second)} once")
            else:
                yield Record(number, [(first or "the start", parts[0].strip()), (second, parts[1].strip() or None)])

    return Records(records(), in_order=True)


def alternates(sample: list[str], test: Callable[[str, str], object], fewest: int = 2) -> bool:
    """Whether nearly every two lines pass. A line that ends in a colon, as a speaker's name does, is no answer."""
    pairs = list(zip(sample[::2], sample[1::2], strict=False))
    passed = sum(bool(test(first, second)) and not second.endswith(":") for first, second in pairs)
    return len(pairs) >= fewest and passed >= 0.9 * len(pairs)


def sign_of_questions(sample: list[str]) -> Callable[[str], object] | None:
    return next((sign for sign in _SIGNS if alternates(sample, lambda a, b: sign(a) and not sign(b))), None)  # noqa: B023


def from_alternate(lines: list[str]) -> Records:
    filled = filled_lines(lines)
    sign = sign_of_questions([text for _, text in filled[:SAMPLE]])

    def records() -> Iterator[Record]:
        swapped = 0
        for (number, first), (_, second) in zip(filled[::2], filled[1::2], strict=False):
            swapped = swapped + 1 if sign and sign(second) and not sign(first) else 0
            if swapped == 2:
                yield Record(number, "here the answers come first, so a line above is missing or is one too many")
                return
            yield Record(number, [("the first line", first), ("the second line", second)])
        if len(filled) % 2:
            yield Record(filled[-1][0], "it has no second line, so a line above may be missing or be one too many")

    return Records(records(), in_order=True, note="its lines alternate (--read-as)")
