"""A model solution of the project "A curriculum for parity"."""

from bisect import bisect_left
from math import comb

BITS, CHOSEN = 20, (1, 4, 8, 13, 17)
STAGES = [0, 0.2, 0.35, 0.5]
MOST_ONES = [3, 5, 7]  # in each stage but the last


def chance_of_odd(ones):
    inside, outside = len(CHOSEN), BITS - len(CHOSEN)
    return sum(comb(inside, k) * comb(outside, ones - k) for k in range(1, ones + 1, 2)) / comb(BITS, ones)


def fair_prompts(count, rng, trained):
    found = {}  # a dict keeps its order, and a set does not
    while len(found) < count:
        if (prompt := f"{rng.getrandbits(BITS):0{BITS}b}") not in trained:
            found[prompt] = None
    return list(found)


def examples(rng):
    while True:
        chance = rng.choice([0.1, 0.15]) if rng.random() < 0.05 else 0.5
        prompt = "".join("1" if rng.random() < chance else "0" for _ in range(BITS))
        yield prompt, str(sum(prompt[place] == "1" for place in CHOSEN) % 2)


def first_stage(prompt):
    return bisect_left(MOST_ONES, prompt.count("1"))
