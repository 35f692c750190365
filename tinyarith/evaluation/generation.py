"""Letting a model write freely, and scoring one that learned text with no prompts."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tinyarith.data.batch import Prompts
from tinyarith.data.text.problems import TextProblems, composed
from tinyarith.errors import InputError
from tinyarith.evaluation.file_score import Remarks, nothing_to_score
from tinyarith.evaluation.language_model import LanguageModel
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.scoring import TOKENS_AT_ONCE, Predictor
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own.chat_format import REPLY_TOKENS
from tinyarith.tasks.own.plain_task import PlainTask

MOST_SAMPLES, MOST_TOKENS = 10_000, 100_000
RUNNING_TOKENS, LIST_SAMPLES = 500, 10  # by default


class Sample(NamedTuple):
    prompt: str
    text: str  # what the model wrote after it


class TextLoss(NamedTuple):
    loss: float  # the mean cross-entropy of a token, in nats
    tokens: int

    @classmethod
    def of(cls, predictor: Predictor, texts: TextProblems) -> "TextLoss":
        size = max(1, 16 * TOKENS_AT_ONCE // predictor.recipe.model_config.max_length)
        parts = [predictor.teacher_forced(texts[start : start + size]) for start in range(0, len(texts), size)]
        tokens = sum(count for _, count, _ in parts)
        return cls(sum(loss * count for _, count, loss in parts) / tokens, tokens)

    def __str__(self) -> str:
        perplexity = math.exp(min(self.loss, 700))
        return f"{self.loss:.4f} on {self.tokens:,} tokens (perplexity {perplexity:.2f})"


def loss_on_file(model: Model, task: PlainTask, path: Path, reading: Reading) -> tuple[TextLoss, Remarks]:
    """The loss on the texts that the model can take, and the lines of the others."""
    texts, skipped = [], Remarks()
    for line, text in task.texts_of(path, reading):
        try:
            texts.append(task.read(text))
        except InputError as error:
            skipped.add(line, str(error))
    if not texts:
        raise nothing_to_score(str(path), skipped)
    return TextLoss.of(model.predictor, TextProblems(texts)), skipped


def generate(
    model: Model, prompt: str = "", samples: int | None = None, max_tokens: int | None = None, raw: bool = False
) -> list[Sample]:
    """What the model writes after the prompt. It draws at random if it came from `with_sampling`."""
    for name, value, most in (("--samples", samples, MOST_SAMPLES), ("--max-tokens", max_tokens, MOST_TOKENS)):
        if value is not None and not 1 <= value <= most:
            raise InputError(f"{name} must be from 1 to {most:,}, not {value}")
    if isinstance(model, LanguageModel):
        if not prompt:
            raise InputError("a Hugging Face model needs a prompt")
        most = max_tokens or min(REPLY_TOKENS, model.config.max_length + 1 - len(model.token_ids(prompt, chat=not raw)))
        return [Sample(prompt, model.generate(prompt, most, chat=not raw)) for _ in range(samples or 1)]
    if raw:
        raise InputError("--raw leaves out a chat template, which only a Hugging Face model has")
    if isinstance(model.task, PlainTask):
        return _continue(model.predictor, model.task, composed(prompt), samples, max_tokens)
    problems = [model.accept(prompt)] * (samples or 1) if prompt else model.held_out(samples or 1)
    return [Sample(str(reply.problem), reply.text[:max_tokens]) for reply in model.ask_many(problems)]


def _continue(
    predictor: Predictor, task: PlainTask, prompt: str, samples: int | None, max_tokens: int | None
) -> list[Sample]:
    format, room = task.format, task.format.max_length
    task.check_characters(prompt)
    if format.end is None:
        start = prompt or ("\n" if "\n" in format.characters else format.characters[0])
        count, most = samples or 1, max_tokens or RUNNING_TOKENS
    else:
        start = format.before + (prompt and task.read(prompt).prompt)
        count, most = samples or LIST_SAMPLES, min(max_tokens or room, room + 1 - len(start))
    tokens = np.tile(format.tokenizer.encode(start), (count, 1))
    while (left := len(start) + most - tokens.shape[1]) > 0:
        # A KV cache cannot slide. So when the context is full, the model reads its last three quarters afresh.
        seen = tokens[:, -room:] if tokens.shape[1] <= max(room, len(start)) else tokens[:, -(room * 3 // 4) :]
        steps = min(left, room + 1 - seen.shape[1])
        tokens = np.hstack([tokens, predictor.write(Prompts(np.arange(count), seen, steps))])
    written = (format.tokenizer.decode(row[row >= 0].tolist()) for row in tokens[:, len(start) :])
    return [Sample(prompt, format.show(text)) for text in written]
