"""A format for 3x3 products whose scratchpad is removed as training goes on, after Deng et al. (arXiv 2405.14838).

stage 0     123*456=837000+051600 888600+002940=880650
stage 10    123*456=600 888600+002940=880650
stage 28    123*456=880650
"""

import random

SCRATCHPAD = 28  # tokens
STAGES = [0.0, *(0.15 + 0.7 * removal / SCRATCHPAD for removal in range(SCRATCHPAD))]
RESET_OPTIMIZER = True
SMOOTHING = 4  # one problem in e^4 has lost a further token already, so that no removal comes as a surprise


def working(a: int, op: str, b: int, stage: int) -> str:
    numbers = a * (b % 10), a * (b // 10 % 10) * 10, a * (b % 100), a * (b // 100) * 100, a * b
    first, second, total, third, product = (f"{number:06}"[::-1] for number in numbers)
    removed = stage + int(random.Random(1000 * a + b).expovariate(SMOOTHING))
    return f"{first}+{second} {total}+{third}="[removed:SCRATCHPAD] + product


def read(op: str, written: str) -> int:
    return int(written[::-1])
