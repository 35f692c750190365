"""What tuning a chat model on examples/worked_sums.py gains and what it costs. Lesson 27 discusses the result.

python -m benchmarks.forgetting MODEL [--threads N]

MODEL is a Hugging Face folder, or a run that tuned one. None of these questions is ever trained on.
"""

import argparse
import itertools
import re
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import tinyarith
from tinyarith.data.batch import Prompts
from tinyarith.data.text.problems import TextProblem
from tinyarith.evaluation.model import Model
from tinyarith.ops import cross_entropy

TASK = Path(__file__).parents[1] / "examples" / "worked_sums.py"
CAPITALS = dict(France="Paris", Japan="Tokyo", Italy="Rome", Spain="Madrid", Egypt="Cairo", Canada="Ottawa")
CAPITALS |= dict(Germany="Berlin", Russia="Moscow", Greece="Athens", Kenya="Nairobi", Peru="Lima", China="Beijing")
PROSE = (
    "The village lay at the foot of a long hill, and the river ran past it on its way to the sea. In spring the "
    "water rose over the lower fields, so the farmers kept their sheep on the high ground until the weather turned. "
    "There was one shop, which sold bread in the morning and little else, and a school with two rooms. Most of the "
    "children left for the city when they were old enough, but some came back in later years, and were surprised "
    "to find how little had changed."
)


def question(prompt: str, answer: object) -> TextProblem:
    """The answer may stand anywhere in the reply, since the untuned model often gives it and then rambles on."""
    return TextProblem(prompt, (str(answer),), lambda _, written: str(answer) in re.findall(r"\w+", written))


def questions() -> dict[str, list[TextProblem]]:
    rng = Random(0)
    short = rng.sample(list(itertools.product(range(10, 100), repeat=2)), 12)
    table = rng.sample(list(itertools.product(range(2, 10), repeat=2)), 12)
    return {
        "capitals": [question(f"What is the capital of {land}?", city) for land, city in CAPITALS.items()],
        "times table": [question(f"What is {a} * {b}?", a * b) for a, b in table],
        "sums of two digits": [question(f"What is {a} + {b}?", a + b) for a, b in short],
    }


def right_if_begun(model: Any, count: int = 100) -> int:
    """The task's held-out sums, with the reply begun as "4783 + 1659 = ", so that there is no room to ramble."""
    tokenizer, right = model.base.tokenizer, 0
    sums = [tuple(map(int, re.findall(r"\d+", problem.prompt))) for problem in model.held_out(count)]
    prompts = np.array([tokenizer.encode_chat([("user", f"What is {a} + {b}?")], f"{a} + {b} = ") for a, b in sums])
    for (a, b), written in zip(sums, model.predictor.write(Prompts(np.arange(count), prompts, 7)), strict=True):
        right += re.findall(r"\d+", model.task.format.reply(written.tolist()).replace(",", ""))[:1] == [str(a + b)]
    return right


def loss_on_prose(model: Model) -> tuple[float, int]:
    batch = model.encode(PROSE)
    losses, _ = cross_entropy.forward(
        model.logits(batch.tokens[:, :-1]), batch.tokens[:, 1:], batch.loss_weights[:, 1:]
    )
    return float(losses.loss), np.size(losses.by_token)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    model = tinyarith.load(args.model, task=TASK, threads=args.threads)
    print("loss on prose: {:.3f} on {} tokens".format(*loss_on_prose(model)))
    if not model.recipe.lora:
        print(f"sums of four digits, with the reply begun for it: {right_if_begun(model)} of 100")
    for name, problems in questions().items():
        predictor, gathered = model.predictor, model.task.gather(problems)
        answers = predictor.answer(gathered)
        print(f"{name}: {answers.right(gathered).sum()} of {len(problems)}")
        for row, problem in enumerate(problems[:4]):
            print(f"    {problem.prompt} -> {answers.value(row)!r}", flush=True)


if __name__ == "__main__":
    main()
