"""Our format: the steps of every operation, written out, with the answer last.

Every number after `=` has a fixed width and is written units first, the order in which carries travel.
Spaces and bars are added here only for reading:

    123+045=  8610
    045-123=  229 - 870
    123*045=  5 5160 | 4 2940 3550 | 0 0000 | 535500
    905%037=  0 9 | 1 73 35 610 + 2 61 | 3 111 450 710 + 4 710 | 710

Long division estimates, then corrects. The model guesses a quotient digit that is right or one too
small, multiplies back, and sees whether the divisor fits once more. So it needs the ratio only roughly.
"""

import math

import numpy as np

from tinyarith.data import worked_arrays, worked_paper
from tinyarith.data.batch import Batch, Prompts
from tinyarith.data.digits import read_number, units_first
from tinyarith.data.format import Format
from tinyarith.data.problems import OPERATORS, Ints, Mask, Problem, Problems
from tinyarith.data.tokenizer import FIVE_OPS_TOKENIZER
from tinyarith.data.worked_arrays import ANSWER_DIGITS, LENGTHS, PROMPT_LENGTH, USUAL_SLACK


def subtraction(a: int, b: int) -> list[str]:
    # The last borrow of the first pass is the sign, and says which way round to subtract.
    return [units_first((a - b) % 1000, 3), "+" if a >= b else "-", units_first(abs(a - b), 3)]


def multiplication(a: int, b: int) -> list[str]:
    fields = []
    for place, digit in enumerate(units_first(b, 3)):
        fields += [digit, units_first(a * int(digit), 4)]
        if place == 1:
            fields.append(units_first(a * (b % 100) // 10, 4))
    return [*fields, units_first(a * b, 6)]


def long_division(a: int, b: int, slack: float) -> list[str]:
    digit, remainder = divmod(a // 100, b)
    fields = [str(digit), str(remainder)]
    for width, brought_down in ((2, a // 10 % 10), (3, a % 10)):
        current = 10 * remainder + brought_down
        guess = max(0, math.floor(current / b - slack))
        left = current - guess * b
        digit, remainder = divmod(current, b)
        fields += [
            str(guess),
            units_first(guess * b, width),
            units_first(left, width),
            units_first((left - b) % 1000, 3),
            "+" if left >= b else "-",
            str(digit),
            units_first(remainder, width),
        ]
    return fields


class Worked(Format):
    name = "worked"
    tokenizer = FIVE_OPS_TOKENIZER
    max_length = PROMPT_LENGTH + max(LENGTHS)

    def prompt(self, problem: Problem) -> str:
        return f"{problem.a:03}{problem.op[0]}{problem.b:03}="

    def fields(self, problem: Problem, slack: float = USUAL_SLACK) -> list[str]:
        a, op, b = problem.a, problem.op, problem.b
        if op == "+":
            return [units_first(a + b, 4)]
        if op == "-":
            return subtraction(a, b)
        if op == "*":
            return multiplication(a, b)
        return [*long_division(a, b, slack), units_first(problem.answer, 3)]

    def working(self, problem: Problem) -> str:
        return "".join(self.fields(problem))

    def read(self, op: str, written: str) -> int | None:
        index = OPERATORS.index(op)
        if len(written) != LENGTHS[index]:
            return None
        digits = written[-ANSWER_DIGITS[index] :]
        return read_number(digits[::-1], sign=written[3] if op == "-" else "+")

    def lay_out(self, problem: Problem, written: str) -> list[str]:
        numbers, start = [], 0
        for width in map(len, self.fields(problem)):
            numbers.append(written[start : start + width][::-1])
            start += width
        return worked_paper.lay_out(problem, numbers)

    def encode(self, problems: Problems, rng: np.random.Generator | None = None) -> Batch:
        return worked_arrays.encode(problems, rng)

    def prompts(self, problems: Problems) -> list[Prompts]:
        return worked_arrays.prompts(problems)

    def read_tokens(self, ops: Ints, written: Ints) -> tuple[Ints, Mask]:
        return worked_arrays.read_tokens(int(ops[0]), written)
