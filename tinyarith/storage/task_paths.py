"""Where the data of a user's own task lies. A checkpoint may be shared, so it holds only the file's name.

The whole path is noted in the user's home folder instead, under the fingerprint of the examples.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from tinyarith.errors import InputError
from tinyarith.tasks.own.task import OwnTask
from tinyarith.training.recipe import Recipe


def without_task_path(recipe: Recipe) -> Recipe:
    """The recipe as a file stores it."""
    if not isinstance(task := recipe.data, OwnTask):
        return recipe
    if _is_data_file(task.task_path):
        note_path(recipe.task, task.fingerprint, task.task_path)
    return recipe.with_task_settings(task_path=recipe.task)


def with_task_path(recipe: Recipe) -> Recipe:
    """Fill in the path of a stored recipe's data file. The recipe may hold the file's name or its whole path."""
    if not isinstance(task := recipe.data, OwnTask) or recipe.task.lower().endswith(".py"):
        return recipe
    paths = [str(task.path.absolute()), *noted_paths(recipe.task, task.fingerprint)]
    places = [path for path in dict.fromkeys(paths) if _is_data_file(path)]
    for path in places[:-1]:  # the last is checked when its examples are needed
        with suppress(InputError, OSError):
            if task.read_again(Path(path)).fingerprint == task.fingerprint:
                return recipe.with_task_settings(task_path=path)
    return recipe.with_task_settings(task_path=places[-1]) if places else recipe


def _is_data_file(path: str) -> bool:
    """A Python file is never looked for, since it runs only when the user names it."""
    return os.path.isabs(path) and os.path.isfile(path) and not path.lower().endswith(".py")  # noqa: PTH113, PTH117


def note_path(name: str, fingerprint: str, path: str) -> None:
    if path not in noted_paths(name, fingerprint):
        with suppress(OSError):  # it can still be found in the current folder
            (note := _note(name, fingerprint)).parent.mkdir(parents=True, exist_ok=True)
            with note.open("ab") as file:
                file.write(os.fsencode(path) + b"\n")


def noted_paths(name: str, fingerprint: str) -> list[str]:
    with suppress(OSError):
        return [os.fsdecode(line) for line in _note(name, fingerprint).read_bytes().splitlines()]
    return []


def _note(name: str, fingerprint: str) -> Path:
    home = os.environ.get("TINYARITH_HOME") or os.path.expanduser("~/.tinyarith")  # noqa: PTH111 (Path's can raise)
    return Path(home, "task-paths", hashlib.sha256(ascii([name, fingerprint]).encode()).hexdigest()[:16])
