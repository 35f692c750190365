"""Looking on while a function runs, as a debugger does."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

PACKAGE = Path(__file__).parents[1]


@contextmanager
def watching(on_event: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    """`on_event` hears of every "call", "line" and "return" in this thread."""

    def tracer(frame: FrameType, event: str, value: Any) -> Any:
        on_event(frame, event, value)
        return tracer

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(before)


def variables_of(function: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    """Call `function`. Also returns its local variables, and what each helper in its file returned."""
    found: dict[str, Any] = {}

    def on_event(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_code is function.__code__:
            found.update(frame.f_locals)
        elif event == "return" and frame.f_globals is function.__globals__:
            found[frame.f_code.co_name] = value

    with watching(on_event):
        return function(*arguments), found
