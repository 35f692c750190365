"""A task with a curriculum: short sums first, and longer ones as the run goes on. Numbers are written units first.

tinyarith train --task examples/curriculum.py
"""

from collections.abc import Iterator
from random import Random

STAGES = [0, 0.1, 0.25]  # the share of the run that has gone when each stage begins
RESET_OPTIMIZER = True  # so that what AdamW learned of the easy sums' gradients is not applied to the harder ones


def examples(rng: Random) -> Iterator[tuple[str, str]]:
    while True:
        digits = rng.randint(1, 6)
        a, b = rng.randrange(10**digits), rng.randrange(10**digits)
        yield f"{units_first(a, 6)}+{units_first(b, 6)}", units_first(a + b, 7)


def first_stage(prompt: str) -> int:
    """Sums of up to 2 digits are there from the start, those of up to 4 join at stage 1, and the rest at stage 2."""
    digits = max(len(number.rstrip("0")) for number in prompt.split("+"))
    return (digits > 2) + (digits > 4)


def units_first(number: int, digits: int) -> str:
    return f"{number:0{digits}}"[::-1]
