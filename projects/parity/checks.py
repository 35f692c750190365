"""The checks of "A curriculum for parity". The last two share up to three short training runs."""

import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np

import tinyarith
from marking import Work, require, require_close
from tinyarith.tasks.own.generators import first_examples
from tinyarith.tasks.stages import curriculum_of

BITS, CHOSEN = 20, (1, 4, 8, 13, 17)
RECIPE = dict(layers=1, width=32, heads=8, generate=10_000)
RECIPE |= dict(batch_size=64, max_steps=1000, learning_rate=0.01, warmup_steps=20)
TRIES, TESTED, GOAL = 3, 1000, 0.95


def answer(prompt: str) -> str:
    return str([prompt[place] for place in CHOSEN].count("1") % 2)


def is_prompt(text: str) -> bool:
    return len(text) == BITS and set(text) <= {"0", "1"}


def drawn(work: Work, count: int) -> list[tuple[str, str]]:
    return [example[1:] for example in first_examples(work.path.name, work["examples"], count)]


@contextmanager
def at_full_speed() -> Iterator[None]:
    """Without the guard, which makes Python many times slower. The limit on the whole process still holds."""
    guard = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(guard)


@cache
def all_examples(work: Work) -> dict[str, set[str]]:
    """The completions of each prompt that a run takes."""
    require(drawn(work, 100), "examples yields nothing")
    found = dict[str, set[str]]()
    with at_full_speed():
        for prompt, completion in drawn(work, RECIPE["generate"]):
            found.setdefault(prompt, set()).add(completion)
    return found


def accuracy(model: tinyarith.Model, prompts: list[str]) -> float:
    return np.mean([reply.answer == answer(x) for x, reply in zip(prompts, model.ask_many(prompts), strict=True)])


def unseen_prompts(trained: Container[str], seed: int) -> list[str]:
    fair = (f"{number:020b}" for number in Random(f"test {seed}").sample(range(2**BITS), 2 * TESTED))
    return [prompt for prompt in fair if prompt not in trained][:TESTED]


@cache
def best_accuracy(work: Work) -> float:
    right_answers(work)
    mostly_balanced(work)
    if "STAGES" in work.names:
        work["first_stage"](next(iter(all_examples(work))))  # once under the guard, in case it hangs
    with at_full_speed():
        recipe, best = tinyarith.make_recipe(task=work.path, eval_every=0, **RECIPE), 0.0
        for seed in range(work.seed, work.seed + TRIES):
            model = tinyarith.fit(replace(recipe, seed=seed), device="cpu", threads=1, progress=False)
            best = max(best, accuracy(model, unseen_prompts(all_examples(work), work.seed)))
            if best >= GOAL:
                break
    return best


def chance_of_odd(work: Work) -> None:
    found = [work["chance_of_odd"](ones) for ones in range(BITS + 1)]
    every = np.arange(2**BITS)
    ones, is_odd = np.bitwise_count(every), np.bitwise_count(every & sum(1 << place for place in CHOSEN)) % 2
    require_close("chance_of_odd", found, np.bincount(ones, is_odd) / np.bincount(ones))


def fair_prompts(work: Work) -> None:
    first = list(work["fair_prompts"](50, Random(work.seed), set()))
    require(first == list(work["fair_prompts"](50, Random(work.seed), set())), "the same `rng` gives other prompts")
    with at_full_speed():
        prompts = list(work["fair_prompts"](5000, Random(work.seed), set(first)))
    require(
        len(prompts) == len(set(prompts)) == 5000, f"asked for 5,000, it gives {len(set(prompts)):,} different ones"
    )
    require(not set(prompts) & set(first), "it gives a prompt that is in `trained`")
    require(all(map(is_prompt, prompts)), "a prompt is not a text of 20 bits")
    bits = np.array([[bit == "1" for bit in prompt] for prompt in prompts])
    is_fair = abs(bits.mean(0) - 0.5).max() < 0.04 and 4.5 < bits.sum(1).var() < 5.5  # five standard errors or more
    require(is_fair, "its bits are not independent tosses of a fair coin")


def right_answers(work: Work) -> None:
    for prompt, completions in all_examples(work).items():
        require(is_prompt(prompt), f"the prompt {prompt!r} is not 20 bits")
        require(completions == {answer(prompt)}, f"{prompt} needs {answer(prompt)!r}, and has {sorted(completions)}")


def repeatable(work: Work) -> None:
    first = drawn(work, 100)
    require(first and first == drawn(work, 100), "the same `rng` must give the same examples")


def mostly_balanced(work: Work) -> None:
    share = np.mean([7 <= prompt.count("1") <= 13 for prompt in all_examples(work)])
    require(share >= 0.85, f"{share:.1%} of the different prompts are balanced, and at least 85% must be")


def stages(work: Work) -> None:
    prompts, count = list(all_examples(work)), len(curriculum_of(work.path.name, work.names).starts)
    require(all(map(is_prompt, prompts)), "its prompts are not 20 bits")
    require(count >= 3, f"it needs at least 3 stages, and has {count}")
    work["first_stage"](prompts[0])  # once under the guard, in case it hangs
    with at_full_speed():
        first = [work["first_stage"](prompt) for prompt in prompts]
    require(set(first) == set(range(count)), f"first_stage must give each of 0 to {count - 1}, and nothing else")
    means = np.bincount(first, [prompt.count("1") for prompt in prompts]) / np.bincount(first)
    require((np.diff(means) > 0).all(), f"the prompts that join must have ever more ones, and average {means.round(1)}")


def beats_chance(work: Work) -> None:
    require(best_accuracy(work) >= 0.7, f"the best of {TRIES} runs gets {best_accuracy(work):.1%}, and needs 70%")


def learns_parity(work: Work) -> None:
    require(best_accuracy(work) >= GOAL, f"the best of {TRIES} runs gets {best_accuracy(work):.1%}, and needs 95%")


MARKS = {
    chance_of_odd: 3,
    fair_prompts: 3,
    right_answers: 2,
    repeatable: 1,
    mostly_balanced: 2,
    stages: 3,
    beats_chance: 3,
    learns_parity: 3,
}
