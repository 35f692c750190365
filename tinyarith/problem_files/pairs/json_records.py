"""Records from JSON Lines, or from a JSON list. A chat gives one record for each reply."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tinyarith.errors import InputError
from tinyarith.problem_files.pairs.names import is_known, plain
from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import Fields, Record, Records

# Numbers stay as they were written, so 1.50 keeps its zero. An object is a tuple of pairs, so no repeated key is lost.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=tuple)
_BETWEEN = re.compile(r"[\s,:\ufeff\x1a]*")
_CHATS = ("messages", "conversations", "conversation")
_ROLES = dict(system="system", developer="system", user="user", human="user", assistant="assistant", gpt="assistant")


def from_json(lines: list[str], path: Path) -> Records:
    text = "".join(lines)
    try:
        values = list(_values(text, 0, outermost=True))
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() == ".json" and isinstance(error, json.JSONDecodeError):
            raise InputError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
        return Records(record for number, line in enumerate(lines, 1) for record in _of_line(number, line))
    if len(values) == 1:
        values = _inside(text, *values[0])

    def records() -> Iterator[Record]:
        line, counted = 1, 0
        for position, value in values:
            line, counted = line + text.count("\n", counted, position), position
            yield from _of_value(line, value)

    return Records(records(), in_order=bool(values) and isinstance(values[0][1], list))


def _values(text: str, position: int, outermost: bool = False) -> Iterator[tuple[int, Any]]:
    """The values that follow one another from here, each with its position, by which its line is found."""
    while gap := _BETWEEN.match(text, position):
        if (start := gap.end()) == len(text) or (text[start] in "]}" and not outermost):
            return
        value, position = _DECODER.raw_decode(text, start)
        yield start, value


def _inside(text: str, position: int, value: Any) -> list[tuple[int, Any]]:
    """The records of a file that is one value: a list, or an object that wraps one, as {"data": [...]} does."""
    if isinstance(value, list) and not _turns(value):
        return list(_values(text, position + 1))
    if isinstance(value, tuple) and not any(is_known(key) for key, _ in value):
        lists = [each for each in _values(text, position + 1) if isinstance(each[1], list) and each[1]]
        if len(lists) == 1 and not _turns(lists[0][1]):
            return _inside(text, *lists[0])
    return [(position, value)]


def _of_line(number: int, line: str) -> Iterator[Record]:
    try:
        values = list(_values(line, 0, outermost=True))
    except (ValueError, RecursionError):
        yield Record(number, f"{shorten(line)} is not valid JSON: each line must be one whole object")
        return
    for _, value in values:
        yield from _of_value(number, value)


def _of_value(line: int, value: Any) -> Iterator[Record]:
    if isinstance(value, list) and _turns(value):
        value = ((_CHATS[0], value),)
    if isinstance(value, list):
        yield Record(line, [(f"item {place}", each) for place, each in enumerate(value, 1)])
    elif not isinstance(value, tuple):
        yield Record(line, f"{shorten(json.dumps(value))} is not an object with a prompt and a completion")
    elif chats := [each for key, each in value if isinstance(each, list) and plain(key) in _CHATS]:
        yield from _of_chat(line, chats[0], [(key, each) for key, each in value if each is not chats[0]])
    else:
        yield Record(line, value)


def _of_chat(line: int, chat: list[Any], others: Fields) -> Iterator[Record]:
    turns = [("system", text) for key, text in others if plain(key) == "system" and text and isinstance(text, str)]
    turns += _turns(chat)
    if strange := [role for role, _ in turns if role not in _ROLES.values()]:
        yield Record(line, f"its chat has a turn by {shorten(strange[0])}, who is not the system, user or assistant")
        return
    replies = [place for place, (role, _) in enumerate(turns) if role == "assistant"]
    asked = [place for place in replies if any(role == "user" for role, _ in turns[:place])]
    if not asked:
        yield Record(line, "its chat needs a turn by the user and then one by the assistant, each with a role and text")
    for place in asked:
        *earlier, last, reply = (text for _, text in turns[: place + 1])
        fields = [("earlier turns", "\n".join(earlier))] if earlier else []
        rest = [(f"chat's {key}", each) for key, each in others if plain(key) not in ("system", "id", "index")]
        yield Record(line, [*fields, ("user", last), ("assistant", reply), *rest], tuple(turns[:place]))


def _turns(chat: list[Any]) -> list[tuple[str, str]]:
    """Each turn's role and text. There are none unless every item of the list is a turn."""
    turns = []
    for each in chat:
        turn = {plain(key): value for key, value in each} if isinstance(each, tuple) else {}
        role, text = turn.get("role", turn.get("from")), turn.get("content", turn.get("value"))
        if isinstance(text, list):  # of parts, such as {"type": "text", "text": ...}
            parts = [dict(part).get("text") if isinstance(part, tuple) else None for part in text]
            text = "".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None
        if not (isinstance(role, str) and isinstance(text, str)):
            return []
        turns.append((_ROLES.get(plain(role), role), text))
    return turns
