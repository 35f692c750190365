"""A study's row may name a block of the user's own, as `ops="my_block.py"`."""

import hashlib
from pathlib import Path
from typing import Any

from tinyarith.backends.base import Backend
from tinyarith.backends.choose import choose_backend
from tinyarith.errors import InputError
from tinyarith.text_files import read_text
from tinyarith.training.recipe import Recipe


def ops_settings(path: str | Path | None) -> dict[str, Any]:
    """The recipe holds the source, for a worker on another machine. Its hash tells the rows' records apart."""
    if path is None:
        return {}
    if Path(path).suffix != ".py":
        raise InputError(f"a row's ops= takes one FILE.py, not {path}")
    source = read_text(Path(path))
    text = "\n".join([Path(path).name, *source.splitlines()])
    return {
        "ops_file": (Path(path).resolve(), source),
        "ops_fingerprint": hashlib.sha256(text.encode()).hexdigest()[:16],
    }


def backend_of(recipe: Recipe, device: str = "cpu") -> Backend:
    if not recipe.ops_file:
        return choose_backend(device, threads=1)
    from tinyarith.classroom.student_backend import StudentBackend

    return StudentBackend.open(recipe.ops_file[0], device, source=recipe.ops_file[1])
