"""The tasks, with their presets and their settings.

The `__init__.py` of a task's folder gives four names:

    TASK        its subclass of Task
    DEFAULTS    its format and its split
    PRESETS     its recipes, each as the settings that differ from the defaults. The first is its default one
    implied_by  optional: whether some settings mean this task, when they do not name one
"""

from importlib import import_module
from pathlib import Path
from typing import Any

from tinyarith.errors import InputError
from tinyarith.problem_files.kinds import kind_of_file
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own.task_file import SUFFIXES, is_task_file
from tinyarith.training.recipe import Recipe
from tinyarith.util.settings import Setting, settings_of

OWN = "FILE"
_WITHOUT_PROMPTS = {"list": "LIST.txt", "text": "TEXT.txt"}  # by --read-as
FROM_FILES = (OWN, *_WITHOUT_PROMPTS.values())
# The value of --task, and its folder. The first is the default.
_FOLDERS = {
    "five-ops": "five_ops",
    "multiply": "multiply",
    "any-length": "any_length",
    "proved": "proved",
    "method": "own_method",
    "modadd": "modadd",
    OWN: "own",
    "LIST.txt": "text_list",
    "TEXT.txt": "running_text",
}

TASKS = {name: import_module(f"tinyarith.tasks.{folder}") for name, folder in _FOLDERS.items()}
CHOICES = f"{', '.join(name for name in TASKS if name not in FROM_FILES)}, or your own file ({' '.join(SUFFIXES)})"
PRESETS: dict[str, dict[str, Any]] = {
    preset: {"task": name} | task.DEFAULTS | settings
    for name, task in TASKS.items()
    for preset, settings in task.PRESETS.items()
}
SETTINGS: dict[str, Setting] = settings_of(Recipe) | {
    name: setting for task in TASKS.values() for name, setting in settings_of(task.TASK).items()
}


def with_kind_of_file(settings: dict[str, Any]) -> dict[str, Any]:
    """A file with no prompts is a task of another kind. The recipe keeps that, since it must open without the file."""
    task = str(settings.get("task"))
    if not is_task_file(task) or task.lower().endswith(".py"):
        return settings
    if "context" in settings and task.lower().endswith((".txt", ".md")):
        settings = {"read_as": "text"} | settings
    kind = kind_of_file(Path(task), Reading.of(settings))
    return settings | {"read_as": kind} if kind in _WITHOUT_PROMPTS else settings


def kind_of(settings: dict[str, Any]) -> str:
    """The key in TASKS for these settings."""
    if is_task_file(task := str(settings["task"])):
        return _WITHOUT_PROMPTS.get(str(settings.get("read_as")), OWN)
    if task not in TASKS or task in FROM_FILES:
        raise InputError(f"unknown --task {task!r}: choose from {CHOICES}")
    return task


def takers_of(setting: str) -> list[str]:
    """The tasks that declare a setting. There are none for a setting that every recipe has."""
    return [name for name, task in TASKS.items() if setting in settings_of(task.TASK)]
