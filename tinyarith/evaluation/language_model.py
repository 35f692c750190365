"""A Llama from a Hugging Face folder, tuned or not, run by the same ops and the same forward pass as our own models."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.backends.base import Backend
from tinyarith.data.batch import Batch, Role
from tinyarith.errors import InputError
from tinyarith.evaluation.model import Model
from tinyarith.introspection.hooks import hooked
from tinyarith.model import transformer
from tinyarith.model.block import Span
from tinyarith.model.decoding import new_caches
from tinyarith.storage.checkpoint import Checkpoint
from tinyarith.storage.hugging_face import read_folder
from tinyarith.storage.pretrained import Base, base_of

CHUNK = 64  # tokens of the prompt that are read at once, so that memory does not grow with its square


class LanguageModel(Model):
    """`ask` and `evaluate` put a prompt into the chat template. `generate`, `encode` and a trace take text as it is."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, base: Base) -> None:
        super().__init__(checkpoint, backend)
        self.base, self.folder, self.end_tokens = base, base.folder, base.tokenizer.end_tokens

    @property
    def tokenizer(self) -> Any:
        return self.base.tokenizer.library

    def token_ids(self, text: object, add_special_tokens: bool = True, chat: bool = False) -> list[int]:
        if not isinstance(text, str):
            raise InputError(f"this model takes text, not a {type(text).__name__}")
        tokenizer = self.base.tokenizer
        ids = tokenizer.encode_chat([("user", text)]) if chat else tokenizer.encode(text, add_special_tokens)
        if not 1 <= len(ids) <= self.config.max_length:
            raise InputError(f"a text must have 1 to {self.config.max_length:,} tokens, and this has {len(ids):,}")
        return ids

    def token_text(self, token: int) -> str:
        return self.base.tokenizer.decode([int(token)])

    def save(self, path: str | Path) -> None:
        """The file holds the adapters alone."""
        weights, stored = self.checked_weights, read_folder(self.folder)[1]
        for name in (name for name in stored if not np.array_equal(weights[name], stored[name])):
            raise InputError(f"weights[{name!r}] was changed, and a checkpoint holds only adapters: export the model")
        super().save(path)

    def encode(self, problems: Iterable[Any]) -> Batch:
        """Each problem is a pair of prompt and completion, or a text whose first token serves as the prompt."""
        rows = []
        for each in [problems] if isinstance(problems, str) else problems:
            if isinstance(each, tuple | list) and len(each) == 2:
                prompt, ids = self.token_ids(each[0]), self.token_ids(each[1], add_special_tokens=False)
                rows.append((prompt + ids, len(prompt)))
            else:
                rows.append((self.token_ids(each), 1))
        if not rows:
            raise InputError("at least one text is needed")
        lengths = np.array([len(ids) for ids, _ in rows])
        tokens, roles = np.zeros((2, len(rows), lengths.max()), np.int64)
        for row, (ids, given) in enumerate(rows):
            tokens[row, : len(ids)], roles[row, given : len(ids)] = ids, Role.STEP
        return Batch(tokens, roles, lengths)

    def generate(self, prompt: str, max_tokens: int = 40, chat: bool = False) -> str:
        """What follows the prompt, up to an end token. Decoding is greedy, unless `with_sampling` made this model.

        With `chat`, the prompt is a user's turn in the chat template, if the model has one.
        """
        if self.sampling and self.sampling.tries > 1:
            raise InputError("a Hugging Face model has no answers to vote on: leave out tries, and generate again")
        ids, config, w = self.token_ids(prompt, chat=chat), self.config, self.checked_weights
        room = config.max_length - len(ids) + 1
        if not isinstance(max_tokens, int) or not 1 <= max_tokens <= room:
            raise InputError(f"max_tokens must be from 1 to {room:,} after this prompt, not {max_tokens!r}")
        ops, prompt_length, past = hooked(self.backend.readable.ops, self.hooks), len(ids), 0
        caches = new_caches(ops, config, w, 1, len(ids) + max_tokens)
        while len(ids) < prompt_length + max_tokens:
            unread = ids[past : past + CHUNK]
            span = Span(first=len(unread) - 1, past=past)
            logits, _ = transformer.forward(ops, config, w, np.array([unread]), span, caches=caches)
            past += len(unread)
            if past == len(ids):
                token = int(self.sampling.draw(logits[0, 0], self._rng) if self.sampling else logits.argmax())
                if token in self.end_tokens:
                    break
                ids.append(token)
        return self.base.tokenizer.decode(ids[prompt_length:], after=ids[:prompt_length])

    def _any_text(self) -> Batch:
        return Batch(np.zeros((1, 2), np.int64), np.array([[Role.GIVEN, Role.STEP]]), np.array([2]))


def model_of(checkpoint: Checkpoint, backend: Backend) -> Model:
    base = base_of(checkpoint.recipe)
    return LanguageModel(checkpoint, backend, base) if base else Model(checkpoint, backend)
