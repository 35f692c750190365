"""Reaching the variables inside an op, so that the op itself can stay plain maths.

`tapped(attention.forward, ("probs",))` compiles a copy of the function with one line added:

    probs = softmax(masked)
    probs = tap("probs", probs)
"""

import ast
import inspect
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def tapped(function: Callable[..., Any], variables: tuple[str, ...]) -> Callable[..., Any]:
    """The copy takes `tap` before the function's own arguments, and goes on with whatever `tap` returns."""
    tree = ast.increment_lineno(
        ast.parse(textwrap.dedent(inspect.getsource(function))), function.__code__.co_firstlineno - 1
    )
    (definition,) = tree.body
    assert isinstance(definition, ast.FunctionDef)
    definition.decorator_list.clear()
    definition.args.args.insert(0, ast.arg("tap"))
    for name in variables:
        last = max(place for place, statement in enumerate(definition.body) if _assigns(statement, name))
        definition.body[last + 1 : last + 1] = ast.parse(f"{name} = tap({name!r}, {name})").body
    namespace: dict[str, Any] = {}
    exec(
        compile(ast.fix_missing_locations(tree), function.__code__.co_filename, "exec"), function.__globals__, namespace
    )
    return namespace[function.__name__]


def _assigns(statement: ast.stmt, name: str) -> bool:
    stores = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return any(node.id == name for node in stores)
