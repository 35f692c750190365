"""What the checks of all three projects share. A check is a function that raises `Wrong`, or earns all its marks."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.classroom.exercises.tolerance import close
from tinyarith.classroom.gradient_check import Agreement
from tinyarith.classroom.tracing import Trace
from tinyarith.ops.arrays import Array


class Wrong(Exception):
    """Its message tells the student what was found."""


@dataclass(frozen=True, eq=False)
class Work:
    """A student's file. `work["Scan"]` is what it defines under that name."""

    path: Path
    names: dict[str, Any]
    seed: int

    def __getitem__(self, name: str) -> Any:
        require(name in self.names, f"the file defines no {name}")
        return self.names[name]

    def normal(self, **shapes: tuple[int, ...]) -> dict[str, Array]:
        """Random arrays. They are read-only, so an answer that writes into an argument fails on that line."""
        rng = np.random.default_rng(self.seed)
        arrays = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
        for array in arrays.values():
            array.flags.writeable = False
        return arrays


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Wrong(fault)


def require_close(name: str, found: Any, expected: Any) -> None:
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    require(found.shape == expected.shape, f"{name} has the shape {found.shape}, and should have {expected.shape}")
    worst = tuple(map(int, np.unravel_index(abs(found - expected).argmax(), found.shape)))
    place = str(list(worst)) if worst else ""
    require(close(found, expected), f"{name}{place} is {found[worst]:.6g}, and should be {expected[worst]:.6g}")


def require_finite(arrays: Iterable[Any], when: str) -> None:
    require(all(np.isfinite(array).all() for array in arrays), f"a result is NaN or infinite {when}")


def require_agreement(results: Iterable[Agreement]) -> None:
    failed = ", ".join(result.name for result in results if not result.passed)
    require(not failed, f"finite differences of your forward give another gradient for {failed}")


def require_audit(step: Trace, names: Iterable[str]) -> None:
    for name in names:
        require(name in step.names, f"the audit has no row called {name}")
    failed = [f"{finding.part} of {finding.name}" for finding in step.check() if not finding.passed]
    require(not failed, f"`audit --check` fails, first at {''.join(failed[:1])}")
