"""The curriculum that a user's file declares, as `STAGES` and `RESET_OPTIMIZER`."""

from itertools import pairwise
from numbers import Real
from typing import Any

from tinyarith.data.format import Curriculum
from tinyarith.errors import InputError

MOST_STAGES = 1000


def curriculum_of(file: str, names: dict[str, Any]) -> Curriculum:
    starts, resets = names.get("STAGES", [0]), names.get("RESET_OPTIMIZER", False)
    is_list = isinstance(starts, list | tuple) and all(isinstance(start, Real) for start in starts)
    if not (
        is_list and 0 < len(starts) <= MOST_STAGES and starts[0] == 0 and all(a < b for a, b in pairwise([*starts, 1]))
    ):
        raise InputError(
            f"{file}: STAGES must list the share of the run at which each stage begins, as [0, 0.2, 0.5]: "
            f"rising from 0, all below 1, and at most {MOST_STAGES:,} of them"
        )
    if not isinstance(resets, bool):
        raise InputError(f"{file}: RESET_OPTIMIZER must be True or False, not {resets!r}")
    return Curriculum(tuple(map(float, starts)), resets)
