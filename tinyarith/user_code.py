"""Running a user's own Python file, so that its errors come back as one line with the place."""

import traceback
from collections.abc import Callable
from typing import Any

from tinyarith.errors import InputError


def run_source(name: str, source: str) -> dict[str, Any]:
    """The names that the file defines."""
    namespace: dict[str, Any] = {"__name__": "user_code", "__file__": name}
    attempt(name, "running it", lambda: exec(compile(source, name, "exec", dont_inherit=True), namespace))
    return namespace


def attempt(name: str, what: str, function: Callable[[], Any]) -> Any:
    try:
        return function()
    except (Exception, SystemExit) as error:
        raise InputError(describe_error(name, what, error)) from None


def describe_error(name: str, what: str, error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(name)]
    return f"{name}{f', line {lines[-1]}' if lines else ''}: {what} raised {type(error).__name__}: {error}"
