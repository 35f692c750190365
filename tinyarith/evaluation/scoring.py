"""Asking a model problems, and marking what it writes."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.data import micro_batches
from tinyarith.data.batch import Prompts
from tinyarith.data.operators import OPERATORS
from tinyarith.data.problems import Mask, ProblemList
from tinyarith.data.scripts import START
from tinyarith.data.text.plain import PlainText
from tinyarith.errors import InputError
from tinyarith.evaluation.tries import Tally
from tinyarith.introspection.hooks import Hooked
from tinyarith.methods.cases import MOST_SQUARES
from tinyarith.methods.decoding import CaseModel, Decoder
from tinyarith.methods.format import MethodFormat
from tinyarith.model import open_decoding, transformer
from tinyarith.model.block import Span
from tinyarith.model.decoding import Decoded
from tinyarith.model.weights import Weights
from tinyarith.ops import greedy
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable
from tinyarith.tasks.any_length.task import MOST_TOKENS
from tinyarith.training.footprint import fitting_tokens
from tinyarith.training.recipe import Recipe

TOKENS_AT_ONCE = 2**16  # in the cache of the long problems that are decoded together
CACHE_NUMBERS = 10**8  # a large model's cache holds fewer tokens than that
SCORING_BYTES = 10**8  # for a forward pass of a large model, while training holds on to its own memory


class Answers(NamedTuple):
    """What a model wrote for each problem."""

    tokens: Array  # (N, longest), padded with -1
    margins: Array  # (N, longest), padded with inf
    values: Array  # (N,)
    readable: Mask  # (N,)
    tallies: Sequence[Tally] = ()  # (N,), if these answers won a vote

    @classmethod
    def blank(cls, count: int, jobs: list[Prompts], answer_type: type) -> "Answers":
        shape = (count, max((job.steps for job in jobs), default=0))
        tokens, margins = np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32)
        return cls(tokens, margins, np.zeros(count, answer_type), np.zeros(count, bool))

    def put(self, rows: Array, tokens: Array, margins: Array, values: Array, readable: Mask) -> None:
        self.tokens[rows, : tokens.shape[1]], self.margins[rows, : tokens.shape[1]] = tokens, margins
        self.values[rows], self.readable[rows] = values, readable

    def value(self, row: int) -> Any:
        """A whole number, or a text task's completion. None if it cannot be read."""
        return self.values.item(row) if self.readable[row] else None

    def right(self, problems: ProblemList) -> Mask:
        return self.readable & problems.mark(self.values)


class Miss(NamedTuple):
    problem: Any
    answer: Any

    def to_json(self) -> dict[str, Any]:
        return {"problem": str(self.problem), "answer": self.answer, "expected": self.problem.answer}


@dataclass
class Score:
    """Counts of right answers and of problems, by the operator's index. A text task's problems have NO_OPERATOR."""

    right: Counter[int] = field(default_factory=Counter)
    asked: Counter[int] = field(default_factory=Counter)

    def add(self, ops: Array, right: Mask) -> None:
        self.right.update(ops[right].tolist())
        self.asked.update(ops.tolist())

    @property
    def correct(self) -> int:
        return self.right.total()

    @property
    def total(self) -> int:
        return self.asked.total()

    def by_op(self) -> dict[str, tuple[int, int]]:
        return {op: (self.right[i], self.asked[i]) for i, op in enumerate(OPERATORS) if self.asked[i]}

    def to_json(self) -> dict[str, Any]:
        by_op = {op: {"correct": correct, "total": total} for op, (correct, total) in self.by_op().items()}
        return {"correct": self.correct, "total": self.total, "by_op": by_op}


def percent(correct: int, total: int, decimals: int = 2) -> str:
    """The percentage right, rounded down so that 100% means that every answer is right."""
    return f"{correct * 100 * 10**decimals // max(total, 1) / 10**decimals:.{decimals}f}%"


def note_shortfall(found: int, wanted: int) -> None:
    if found < wanted:
        message = f"there are only {found:,} held-out problems, not {wanted:,}: using them all"
        logging.getLogger(__name__).warning(message)


@dataclass(frozen=True)
class Predictor:
    """A model that is ready to be asked, with its `weights` already loaded onto the back end's device."""

    backend: Backend
    ops: OpTable
    recipe: Recipe
    weights: Weights
    shift: int = 0  # a probe: number the positions from here
    extra_tokens: int = 0  # a probe: put this many more start tokens in front
    on_tokens: Callable[[int], object] = lambda count: None  # told of each token of a working that the model ends

    @classmethod
    def of(cls, backend: Backend, recipe: Recipe, weights: Weights) -> "Predictor":
        ops = backend.inference_ops(recipe)
        return cls(backend, ops, recipe, ops.load(weights))

    def answer(self, problems: ProblemList, on_progress: Callable[[int], object] | None = None) -> Answers:
        format = self.recipe.data.format
        if isinstance(format, PlainText):
            raise InputError("this model learned text with no prompts, so it has no answers: use `tinyarith generate`")
        jobs = []
        for group in format.prompts(problems):
            jobs += in_parts(self._probed(group), self._rows_at_once(group))
        answers = Answers.blank(len(problems), jobs, format.answer_type)
        for job, (tokens, margins) in zip(jobs, self._decode_all(jobs), strict=True):
            answers.put(job.rows, tokens, margins, *format.read_tokens(problems.op[job.rows], tokens))
            if on_progress:
                on_progress(len(job.rows))
        return answers

    def write(self, prompts: Prompts) -> Array:
        """The tokens that follow, of shape (B, steps). After a row's end token come tokens of -1."""
        return np.vstack([tokens for tokens, _ in self._decode_all(in_parts(prompts, self._rows_at_once(prompts)))])

    def text(self, answers: Answers, row: int) -> str:
        return self.recipe.data.format.tokenizer.decode(answers.tokens[row][answers.tokens[row] >= 0].tolist())

    def score(self, problems: ProblemList, on_progress: Callable[[int], object] | None = None) -> Score:
        score = Score()
        score.add(problems.op, self.answer(problems, on_progress).right(problems))
        return score

    def token_accuracy(self, problems: ProblemList) -> tuple[int, int]:
        """Count the right next tokens and all next tokens, given the true text so far. Guesses are not counted."""
        return self.teacher_forced(problems)[:2]

    def teacher_forced(self, problems: ProblemList) -> tuple[int, int, float]:
        """The two counts of `token_accuracy`, and the loss on the true text."""
        ops, config, batch = self.ops, self.recipe.model_config, self.recipe.data.format.encode(problems)
        counted = batch.in_accuracy

        def measure(part: micro_batches.Part) -> tuple[int, float]:
            tokens, targets, loss_weights, first, places, *_ = part.micro_batch.moved(ops.to_device)
            logits, _ = transformer.forward(ops, config, self.weights, tokens, Span(first), places)
            right = ops.to_host(ops.pick(logits)[0]) == part.micro_batch.targets
            losses, _ = ops["loss"].cross_entropy.forward(logits, targets, loss_weights)
            return int((right & counted[part.where]).sum()), float(ops.to_host(losses.loss))

        parts = micro_batches.split(batch, fitting_tokens(self.recipe, self.backend.micro_batch_tokens, SCORING_BYTES))
        right, losses = zip(*self.backend.map(measure, parts), strict=True)
        return sum(right), int(counted.sum()), sum(losses)

    def _rows_at_once(self, group: Prompts) -> int:
        config, length = self.recipe.model_config, group.tokens.shape[1] + group.steps
        if self.recipe.data.format.end is None and length <= config.max_length:
            return self.backend.decode_rows(config)
        return max(1, min(TOKENS_AT_ONCE, CACHE_NUMBERS // (3 * config.width * config.depth)) // length)

    def _decode_all(self, jobs: list[Prompts]) -> Iterator[Decoded]:
        return self.backend.map(self._decode, jobs)

    def _decode(self, job: Prompts) -> Decoded:
        model = (self.ops, self.recipe.model_config, self.weights)
        if self._case_decoder is not None:
            return self._case_decoder.decode(job.tokens, job.steps, self._wrote)
        if (format := self.recipe.data.format).end is not None:
            if (length := job.tokens.shape[1] + job.steps) > MOST_TOKENS:
                raise InputError(
                    f"a text of {length:,} tokens needs plain greedy decoding by a model that reads few squares, "
                    f"and otherwise the limit is {MOST_TOKENS:,}"
                )
            page = open_decoding.Page(job.tokens, *format.follow(job), format.end)
            return self.backend.open_decode(*model, page, self.shift, self._wrote)
        return self.backend.decode(*model, job.tokens, job.steps, job.places, self.shift)

    @cached_property
    def _case_decoder(self) -> Decoder | None:
        """It remembers replies and shows the model no whole text, so it is not for sampling, hooks or a user's ops."""
        format = self.recipe.data.format
        is_greedy = inspect.unwrap(self.ops.pick) is greedy.pick  # the GPU wraps it, to run on its own stream
        is_plain = is_greedy and not isinstance(self.ops, Hooked) and not self.backend.own_ops
        if not (isinstance(format, MethodFormat) and is_plain):
            return None
        decoder = Decoder(CaseModel(format.method, self.ops, self.recipe.model_config, self.weights))
        return decoder if max(map(len, decoder.sight)) <= MOST_SQUARES else None

    def _wrote(self, tokens: int) -> None:
        if self.backend.is_abandoned():
            raise CancelledError
        self.on_tokens(tokens)

    def _probed(self, group: Prompts) -> Prompts:
        rows, tokens, steps, places = group
        if not (self.shift or self.extra_tokens or self.recipe.model_config.uses("learned")):
            return group
        config, ids = self.recipe.model_config, self.recipe.data.format.tokenizer.ids
        if min(self.shift, self.extra_tokens) < 0:
            raise InputError("a shift or a number of extra tokens cannot be negative")
        if self.extra_tokens and START not in ids:
            raise InputError("the extra-token probe needs a start token, which only multiplication models have")
        room = config.max_length - (tokens.shape[1] + steps - 1)
        if config.uses("learned") and self.shift + self.extra_tokens > room:
            raise InputError(f"this probe would leave the table of positions, which has {room} rows to spare")
        if not self.extra_tokens:
            return group
        in_front = ((0, 0), (self.extra_tokens, 0))
        tokens = np.pad(tokens, in_front, constant_values=ids[START])
        return Prompts(rows, tokens, steps, None if places is None else np.pad(places, in_front))


def in_parts(group: Prompts, size: int) -> list[Prompts]:
    parts = [slice(start, start + size) for start in range(0, len(group.rows), size)]
    rows, tokens, steps, places = group
    return [Prompts(rows[p], tokens[p], steps, None if places is None else places[p]) for p in parts]
