"""Sums of four digits, worked column by column, for a chat model. docs/fine-tuning.md tunes SmolLM2 on them.

What is 4783 + 1659?  ->  3+9+0=12, 8+5+1=14, 7+6+1=14, 4+1+1=6. So 6442
"""

import re
from collections.abc import Iterator
from random import Random


def examples(rng: Random) -> Iterator[tuple[str, str]]:
    for _ in range(5000):
        a, b = rng.randint(1000, 9999), rng.randint(1000, 9999)
        columns, carry = [], 0
        for x, y in zip(str(a)[::-1], str(b)[::-1], strict=True):
            total = int(x) + int(y) + carry
            columns.append(f"{x}+{y}+{carry}={total}")
            carry = total // 10
        yield f"What is {a} + {b}?", f"{', '.join(columns)}. So {a + b}"


def mark(prompt: str, written: str) -> bool:
    """Only the last number counts, so a model that has never seen this working can be right too."""
    a, b = map(int, re.findall(r"\d+", prompt))
    return re.findall(r"\d+", re.sub(r"(?<=\d),(?=\d{3})", "", written))[-1:] == [str(a + b)]
