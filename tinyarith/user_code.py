"""Running a user's own Python file, so that its errors come back as one line with the place."""

import linecache
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tinyarith.errors import InputError

MODULE = "user_code"  # the `__name__` of every such file
sys.modules.setdefault(MODULE, ModuleType(MODULE))  # a dataclass looks its module up


def run_source(name: str, source: str, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """The names that the file defines, on top of those that it is `given`."""
    namespace = {"__name__": MODULE, "__file__": name} | (given or {})
    attempt(name, "running it", lambda: exec(compile(source, name, "exec", dont_inherit=True), namespace))
    return namespace


def keep_source(name: str, source: str) -> None:
    """So that an audit can show the code that ran, wherever its file is now."""
    linecache.cache[name] = (0, None, source.splitlines(True), name)


def attempt(name: str, what: str, function: Callable[[], Any]) -> Any:
    try:
        return function()
    except (Exception, SystemExit) as error:
        raise InputError(describe_error(name, what, error)) from None


def describe_error(name: str, what: str, error: BaseException) -> str:
    """The place is the last line of the user's own that ran, which may be in a file that `name` imports."""
    if isinstance(error, SyntaxError):
        return f"{error.filename or name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    place = name
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file == name or (frame.f_globals.get("__name__") == MODULE and file == frame.f_globals.get("__file__")):
            place = f"{file}, line {line}"
    return f"{place}: {what} raised {type(error).__name__}: {error}"
