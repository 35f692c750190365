"""A flag for every setting of a recipe, from its declaration."""

import argparse
from collections.abc import Collection
from functools import cache
from typing import Any

from tinyarith.cli.runner import Arguments, Parser
from tinyarith.tasks.catalogue import CHOICES, PRESETS, SETTINGS, takers_of
from tinyarith.util.settings import flag

DATA, MODEL, TRAINING = (
    [name for name, setting in SETTINGS.items() if setting.group in groups]
    for groups in (["the data", "the task"], ["the model"], ["training"])
)
_METAVARS: dict[Any, str] = {int: "N", float: "X"}


def add_recipe_flags(parser: Parser, groups: dict[str, list[str]]) -> None:
    """A setting that only some tasks have is listed under those tasks."""
    parser.add_argument("--preset", choices=PRESETS, help="the recipe that the other flags change")
    group_called = cache(parser.add_argument_group)
    for title, names in groups.items():
        for name in names:
            add_flag(group_called(f"with --task {' or '.join(takers_of(name))}" if takers_of(name) else title), name)


def add_flag(group: Any, name: str, *other_spellings: str) -> None:
    _, kind, help = SETTINGS[name]
    choices = CHOICES if name == "task" else ", ".join(kind.choices)
    help = (f"{help}: {choices}" if choices else help).replace("%", "%%")
    if kind.parse is bool:
        group.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=help)
    else:
        metavar = _METAVARS.get(kind.parse, "TEXT")
        group.add_argument(flag(name), *other_spellings, type=kind.parse, help=help, metavar=metavar)


def given_settings(args: Arguments, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
