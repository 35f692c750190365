"""A trained model, ready to be asked."""

import copy
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.data import micro_batches
from tinyarith.data.batch import Batch
from tinyarith.data.problems import Problem, Problems
from tinyarith.data.task import Task
from tinyarith.errors import InputError
from tinyarith.evaluation.proving import prove
from tinyarith.evaluation.report import Report
from tinyarith.evaluation.sampled import SamplingPredictor
from tinyarith.evaluation.sampling import Sampling
from tinyarith.evaluation.scoring import Predictor, note_shortfall
from tinyarith.evaluation.token_check import check_tokens
from tinyarith.evaluation.tries import Tally
from tinyarith.introspection.hooks import Attached, Hook, attach, hooked, sites_of
from tinyarith.introspection.traced import Call, traced
from tinyarith.methods.proof import Proof
from tinyarith.model import transformer
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, shapes
from tinyarith.ops.arrays import Array
from tinyarith.storage.checkpoint import Checkpoint
from tinyarith.storage.export import export
from tinyarith.storage.tensor_file import check_tensor_output
from tinyarith.util.progress import progress_bar

CHUNK = 20_000  # problems whose answers are held at once
LONG_CHUNK = 200  # the same, where an operand of more than 20 digits makes their arrays wide
MOST_SAMPLES = 10_000_000


def in_chunks(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    for are_huge, waiting in itertools.groupby(problems, lambda problem: problem.is_huge):
        while chunk := list(itertools.islice(waiting, 1 if are_huge else CHUNK)):
            size = LONG_CHUNK if any(problem.is_long for problem in chunk) else CHUNK
            yield from (chunk[start : start + size] for start in range(0, len(chunk), size))


class Reply(NamedTuple):
    problem: Any  # a Problem, or a TextProblem
    text: str  # what the model wrote after the prompt
    answer: Any  # a whole number, or a text task's completion. None if the text cannot be read
    correct: bool | None  # None for a prompt that there is nothing to mark by
    paper: list[str]  # the same text, laid out for a person
    first_wrong_step: str | None

    def to_json(self) -> dict[str, Any]:
        return {"problem": str(self.problem), "text": self.text, "answer": self.answer, "correct": self.correct}


class VotedReply(Reply):
    """The first of several tries that gave their commonest answer."""

    tally: Tally

    @classmethod
    def of(cls, reply: Reply, tally: Tally) -> "VotedReply":
        voted = cls(*reply)
        voted.tally = tally
        return voted

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | self.tally.to_json()


class Model:
    """A trained model. If you change or replace an array in `weights`, every method sees the change."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend) -> None:
        backend.check_computes(checkpoint.recipe)
        self.recipe, self.weights, self.step = checkpoint
        self.backend = backend
        self.hooks: tuple[Attached, ...] = ()
        self.sampling: Sampling | None = None
        self._rng = np.random.default_rng(0)

    @property
    def task(self) -> Task:
        return self.recipe.data

    @property
    def config(self) -> ModelConfig:
        return self.recipe.model_config

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.recipe, self.checked_weights, self.step)

    @property
    def checked_weights(self) -> Weights:
        wanted, found = shapes(self.config), {name: np.shape(w) for name, w in self.weights.items()}
        for name in wanted | found:
            if found.get(name) != wanted.get(name):
                has, needs = (f"shape {each[name]}" if name in each else "nothing" for each in (found, wanted))
                raise InputError(f"weights[{name!r}] holds {has}, where this model needs {needs}")
        return {name: np.asarray(w, np.float32) for name, w in self.weights.items()}

    @property
    def predictor(self) -> Predictor:
        predictor = Predictor.of(self.backend, self.recipe, self.checkpoint.weights)
        predictor = replace(predictor, ops=hooked(predictor.ops, self.hooks)) if self.hooks else predictor
        return SamplingPredictor.like(predictor, self.sampling, self._rng) if self.sampling else predictor

    def with_sampling(
        self,
        temperature: float = 1.0,
        *,
        top_k: int | None = None,
        top_p: float | None = None,
        tries: int = 1,
        seed: int = 0,
    ) -> "Model":
        """The same weights, with each token drawn at random. With several `tries`, an answer is their majority vote."""
        model, sampling = copy.copy(self), Sampling(temperature, top_k, top_p, tries, seed)
        model.sampling, model._rng = sampling if temperature else None, np.random.default_rng(seed)
        if model.sampling and "decoding" in self.backend.own_ops:
            logging.getLogger(__name__).warning("your decoding.py is greedy, so sampling uses our loop in its place")
        return model

    def with_hooks(self, hooks: Mapping[str, Hook]) -> "Model":
        """The same weights, with `hook(value)` called on each named value. It returns a replacement, or None.

        A hook with a parameter `positions` is also given the position of each token in the value.
        """
        model = copy.copy(self)
        model.backend = self.backend.readable
        ops, calls = model.backend.ops, list[Call]()
        tokens, _, _, _, places, *_ = micro_batches.whole(self._any_text())
        transformer.forward(traced(ops, calls), self.config, self.checked_weights, tokens, places=places)
        model.hooks = (*self.hooks, *attach(ops, sites_of(calls), hooks))
        return model

    def encode(self, problems: Iterable[Any]) -> Batch:
        """The true text of each problem, as in training: the prompt, and a right working."""
        accepted = [self.accept(each) for each in ([problems] if isinstance(problems, str) else problems)]
        if not accepted:
            raise InputError("at least one problem is needed")
        batch = self.task.format.encode(self.task.gather(accepted))
        used = np.s_[:, : batch.lengths.max()]  # a format may pad to its longest line
        places = None if batch.places is None else batch.places[used]
        return batch._replace(tokens=batch.tokens[used], roles=batch.roles[used], places=places)

    def token_text(self, token: int) -> str:
        return self.task.format.label(self.task.format.tokenizer.vocabulary[token])

    def logits(self, tokens: Any, places: Array | None = None) -> Array:
        """The logits, of shape (B, T, V), for token ids of shape (B, T), from one pass of the readable ops."""
        tokens = check_tokens(self.config, tokens, places)
        ops = hooked(self.backend.readable.ops, self.hooks)
        return transformer.forward(ops, self.config, self.checked_weights, tokens, places=places)[0]

    def _any_text(self) -> Batch:
        return self.task.format.encode(self.task.sample()[:1])

    def export(self, folder: str | Path) -> list[str]:
        """Write the model into a new folder, for PyTorch, and return the names of the files."""
        if self.hooks:
            raise InputError("an export cannot hold hooks: export the model that with_hooks was called on")
        return export(self.checkpoint, Path(folder))

    def save(self, path: str | Path) -> None:
        if self.hooks:
            raise InputError("a checkpoint cannot hold hooks: save the model that with_hooks was called on")
        check_tensor_output(Path(path), "checkpoint")
        self.checkpoint.save(Path(path))

    def accept(self, problem: str | Problem) -> Problem:
        return self.task.read(problem) if isinstance(problem, str) else self.task.accept(problem)

    def ask(self, problem: str | Problem) -> Reply:
        return self.ask_many([problem])[0]

    def ask_many(self, problems: Iterable[str | Problem], progress: bool = False) -> list[Reply]:
        """Ask several problems at once. If the model decides where a working ends, `progress` shows a token count."""
        accepted, format = [self.accept(problem) for problem in problems], self.task.format
        if not progress or format.end is None:
            return [reply for chunk in in_chunks(accepted) for reply in self._replies(chunk)]
        most = sum(len(group.rows) * group.steps for group in format.prompts(self.task.gather(accepted)))
        with progress_bar(most * (self.sampling.tries if self.sampling else 1), "writing", "token", leave=False) as bar:
            return [reply for chunk in in_chunks(accepted) for reply in self._replies(chunk, bar.update)]

    def _replies(self, accepted: list[Problem], on_tokens: Callable[[int], object] = lambda count: None) -> list[Reply]:
        predictor, format, replies = replace(self.predictor, on_tokens=on_tokens), self.task.format, []
        answers = predictor.answer(self.task.gather(accepted))
        for row, problem in enumerate(accepted):
            written, answer = predictor.text(answers, row), answers.value(row)
            paper, wrong = format.lay_out(problem, written), format.first_wrong_step(problem, written)
            replies.append(
                Reply(problem, format.show(written), answer, problem.mark(answer), paper, wrong and wrong.name)
            )
        return list(map(VotedReply.of, replies, answers.tallies)) if answers.tallies else replies

    def prove(self) -> Proof:
        """Check every case of a model with local attention. `holds` says whether it is right at every length."""
        if self.hooks or self.sampling or self.backend.own_ops:
            raise InputError("a proof is of plain greedy decoding, with no hooks, no sampling and no ops of your own")
        return prove(self.predictor)

    def held_out(self, count: int) -> Problems:
        if not 1 <= count <= MOST_SAMPLES:
            raise InputError(f"the number of problems must be from 1 to {MOST_SAMPLES:,}, not {count}")
        problems = self.task.held_out(count)
        note_shortfall(len(problems), count)
        return problems

    def evaluate(self, samples: int = 20_000, progress: bool = False) -> Report:
        """Exact match on the first `samples` held-out problems of the model's own split."""
        problems, predictor, report = self.held_out(samples), self.predictor, Report()
        with progress_bar(len(problems), "scoring", "problem", progress, leave=False) as bar:
            for start in range(0, len(problems), CHUNK):
                chunk = problems[start : start + CHUNK]
                report.add(chunk, predictor.answer(chunk, bar.update))
        return report
