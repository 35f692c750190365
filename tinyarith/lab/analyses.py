"""Questions to put to any trained model. Each takes a Model, and problems such as `model.held_out(500)`."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tinyarith.data.problems import Ints, Problem, Problems
from tinyarith.data.scripts import DIGITS
from tinyarith.data.widths import count_digits, digits_at
from tinyarith.errors import InputError
from tinyarith.evaluation.model import Model
from tinyarith.lab import training_set
from tinyarith.methods.task import MethodTask
from tinyarith.model import transformer
from tinyarith.ops.arrays import Array


def exact_match(model: Model, problems: Problems, shift: int = 0, extra_tokens: int = 0) -> float:
    """The fraction right. Positions are numbered from `shift`, and `extra_tokens` more start tokens go in front."""
    predictor = replace(model.predictor, shift=shift, extra_tokens=extra_tokens)
    return float(predictor.answer(problems).right(problems).mean())


def token_accuracy(model: Model, problems: Problems) -> float:
    right, total = model.predictor.token_accuracy(problems)
    return right / total


def digit_accuracy(model: Model, problems: Problems) -> list[float]:
    """The fraction right for each digit of the answer, units first. An unreadable answer has every digit wrong."""
    _check_arithmetic(model)
    answers, truth = model.predictor.answer(problems), abs(problems.answers())
    powers = range(int(count_digits(truth).max()))
    same = digits_at(abs(answers.values), powers) == digits_at(truth, powers)
    return (same & answers.readable[:, None]).mean(0).tolist()


def first_wrong_steps(model: Model, problems: Problems) -> dict[str, int]:
    """How many workings first go wrong at each step."""
    return dict(Counter(reply.first_wrong_step for reply in model.ask_many(problems) if reply.first_wrong_step))


class AttentionMap(NamedTuple):
    rows: list[str]  # the answer digit about to be written: c0 is the units
    columns: list[str]  # the prompt's tokens: a0 is the units digit of a
    weights: Array


def attention_map(model: Model, problems: Problems, layer: int = -1) -> AttentionMap:
    """One layer's attention, averaged over its heads and over the problems that are laid out like the first."""
    _check_arithmetic(model)
    format, config = model.task.format, model.recipe.model_config
    if not -config.depth <= layer < config.depth:
        raise InputError(f"this model has no layer {layer}")
    layouts = [_layout(model, problem) for problem in problems]
    columns, written = layouts[0]
    batch = format.encode(problems[np.array([layout == layouts[0] for layout in layouts])])
    seen: list[Array] = []
    predictor = model.with_hooks({f"blocks.{layer % config.depth}.attn.probs": seen.append}).predictor
    transformer.forward(predictor.ops, config, predictor.weights, batch.tokens, places=batch.places)
    probs = seen[0].mean((0, 1))
    # A token is chosen at the position before its own.
    asking = [len(columns) + offset - 1 for offset in written]
    return AttentionMap(list(written.values()), columns, probs[asking, : len(columns)])


def training_problems(model: Model, retrain: bool = False) -> Problems:
    """The problems that the model was trained on. `retrain` repeats the run, to find the replayed ones too."""
    _check_arithmetic(model)
    if isinstance(model.task, MethodTask):
        raise InputError("this model was trained on the cases of its method, and not on whole problems")
    if pool := getattr(model.task, "pool", 0):
        return model.task.training_side(2 * pool)
    return (training_set.by_training_again if retrain and model.recipe.replay_share else training_set.drawn)(model)


def leaked_mirrors(model: Model, problems: Problems, retrain: bool = False) -> float:
    """The fraction of these problems whose mirror, b op a, was trained on."""
    trained = {problem[:3] for problem in training_problems(model, retrain)}
    return float(np.mean([problem[:3] in trained for problem in problems.mirrors()]))


def nearest_distances(model: Model, problems: Problems, retrain: bool = False) -> Ints:
    """For each problem, the fewest digits that differ from a training problem. Another operator counts 1."""
    trained = training_problems(model, retrain)
    both = Problems.joined([problems, trained])
    powers = range(int(count_digits(np.concatenate([both.a, both.b])).max()))
    digits = np.hstack([digits_at(both.a, powers), both.op[:, None], digits_at(both.b, powers)]).astype(np.int8)
    known = np.ascontiguousarray(digits[len(problems) :].T)
    return np.array([(known != row[:, None]).sum(0, np.int8).min() for row in digits[: len(problems)]])


def _check_arithmetic(model: Model) -> None:
    if not isinstance(model.task.sample(), Problems):
        raise InputError(f"this analysis reads the digits of `a op b`, and the model knows {model.task.description}")


def _layout(model: Model, problem: Problem) -> tuple[list[str], dict[int, str]]:
    """A label for each token of the prompt, and for each offset at which the answer is written."""
    format, tokens_per_digit = model.task.format, len(DIGITS[problem.script][0])
    prompt, seen, labels = format.prompt(problem), Counter[str](), []
    operator_at = next(i for i, token in enumerate(prompt) if token == problem.op[0])
    for index, token in reversed(list(enumerate(prompt))):
        if token in " ^+-*/%=":
            labels.append(token)
        else:
            operand = "a" if index < operator_at else "b"
            labels.append(f"{operand}{seen[operand] // tokens_per_digit}")
            seen[operand] += 1
    written: dict[int, str] = {}
    offset = 0
    for step in format.steps(problem):
        written |= {offset + i: f"c{power}" for i, power in enumerate(step.answer_powers)}
        offset += len(step.text)
    return labels[::-1], written or {i: f"token {i}" for i in range(offset)}
