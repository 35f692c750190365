"""What a user can say about how a file is to be read. Whatever is left unsaid is judged from the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

from tinyarith.errors import InputError
from tinyarith.util.settings import SWITCH, TEXT, check_settings, flag, one_of, setting

LARGEST_FILE = 100 * 10**6  # bytes
WITHOUT_PROMPTS = ("list", "text")
KINDS = ("table", "json", "markers", "alternate", *WITHOUT_PROMPTS)
_ONLY_FOR = dict(header=("table", "list"), quoted=("table",), sheet=("table",))
_reading_setting = partial(setting, "the task", None)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Each setting is also a flag of `train` and `evaluate`."""

    read_as: str | None = _reading_setting(one_of(KINDS), "what the file holds (default: judged from the file)")
    prompt_field: str | None = _reading_setting(TEXT, "a heading, column number, JSON key or marker; a,b joins two")
    completion_field: str | None = _reading_setting(TEXT, "a heading, column number, JSON key or marker")
    header: bool | None = _reading_setting(SWITCH, "whether the first row holds headings")
    quoted: bool | None = _reading_setting(SWITCH, "whether quotation marks enclose cells, or are part of the text")
    sheet: str | None = _reading_setting(TEXT, "the name of the workbook's sheet to read")

    def __post_init__(self) -> None:
        check_settings(self)

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Reading":
        return cls(**{each.name: settings.get(each.name) for each in fields(cls)})

    def check_fits(self, kind: str) -> None:
        for name, value in vars(self).items():
            kinds = KINDS if name == "read_as" else _ONLY_FOR.get(name, KINDS[: -len(WITHOUT_PROMPTS)])
            if value is not None and kind not in kinds:
                raise InputError(f"{flag(name)} has no use for a file that is read as {kind}: see --read-as")


Fields = Sequence[tuple[str, Any]]  # of one record: each name, with its value
Turns = tuple[tuple[str, str], ...]  # of a chat: each role, with its text


class Record(NamedTuple):
    line: int
    fields: Fields | str  # or what is wrong with it
    turns: Turns = ()


class Records(NamedTuple):
    """A file of any kind, as records whose fields have names."""

    records: Iterable[Record]
    in_order: bool = False  # whether two fields with unknown names are the prompt and then the completion
    note: str = ""  # what was judged from the file, and the flag that says otherwise
