"""Prompts and completions in the tokens of a pretrained model. A prompt goes into its chat template."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tinyarith.data.batch import Batch, Prompts, Role
from tinyarith.data.problems import Ints, Mask
from tinyarith.data.text.format import Layout, TextFormat
from tinyarith.data.text.problems import TextProblem, TextProblems
from tinyarith.errors import InputError

if TYPE_CHECKING:
    from tinyarith.storage.pretrained_tokenizer import PretrainedTokenizer, Turns

REPLY_TOKENS = 256  # the most that the model may write, where no completion is known
ROUNDED_TO = 64  # otherwise it may write as many as the completion has, rounded up to a multiple of this
NO_END = -1  # which no model writes


class ChatFormat(TextFormat):
    tokenizer: Any
    shortest_prompt = 1

    def __init__(self, layout: Layout, tokenizer: "PretrainedTokenizer", max_length: int, longest_line: int) -> None:
        self.layout, self.tokenizer, self.max_length, self.longest_line = layout, tokenizer, max_length, longest_line

    @property
    def end(self) -> int:  # type: ignore[override]
        return NO_END if self.tokenizer.end_of_reply is None else self.tokenizer.end_of_reply

    def check(self, problem: TextProblem) -> None:
        if not problem.prompt:
            raise InputError("the prompt is empty")
        if len(self.tokenizer.encode_chat(_turns(problem))) >= self.max_length:
            raise InputError(f"{problem.folded} is too long: this model has room for {self.max_length:,} tokens")

    def tokens(self, problem: TextProblem, completion: str) -> tuple[list[int], list[int]]:
        """The prompt's, exactly as they are when it is asked, and those that the model should write."""
        prompt, both = (self.tokenizer.encode_chat(_turns(problem), reply) for reply in ("", completion))
        reply = both[len(prompt) :] if both[: len(prompt)] == prompt else self.tokenizer.encode(completion)
        return prompt, [*reply, self.end]

    def encode(self, problems: TextProblems, rng: np.random.Generator | None = None) -> Batch:
        lines = []
        for problem in problems:
            if not (choices := problem.completions):
                raise InputError(f"no completion is known for {problem.folded}")
            lines.append(self.tokens(problem, choices[rng.integers(len(choices)) if rng and choices[1:] else 0]))
            if (length := sum(map(len, lines[-1]))) > self.max_length:
                room = f"this model has room for {self.max_length:,}"
                raise InputError(f"{problem.folded} has {length:,} tokens with its completion, and {room}")
        lengths = np.array([len(prompt) + len(reply) for prompt, reply in lines])
        tokens, roles = np.zeros((2, len(lines), lengths.max()), np.int32)
        for row, (prompt, reply) in enumerate(lines):
            tokens[row, : lengths[row]], roles[row, len(prompt) : lengths[row]] = prompt + reply, Role.STEP
        return Batch(tokens, roles, lengths)

    def prompts(self, problems: TextProblems) -> list[Prompts]:
        groups: dict[tuple[int, int], dict[int, list[int]]] = {}
        for row, problem in enumerate(problems):
            prompt = self.tokenizer.encode_chat(_turns(problem))
            longest = max((len(self.tokens(problem, each)[1]) for each in problem.completions), default=REPLY_TOKENS)
            steps = min(longest + -longest % ROUNDED_TO, self.max_length - len(prompt))
            groups.setdefault((len(prompt), steps), {})[row] = prompt
        return [Prompts(np.array([*rows]), np.array([*rows.values()]), steps) for (_, steps), rows in groups.items()]

    def read_tokens(self, ops: Ints, written: Ints) -> tuple[Ints, Mask]:
        """A reply that was cut off is read as far as it goes."""
        return np.array([self.reply(row) for row in written.tolist()], object), np.ones(len(written), bool)

    def show(self, text: str) -> str:
        for token in self.tokenizer.end_tokens:
            text = text.partition(self.tokenizer.decode([token]))[0]
        return text

    def reply(self, written: list[int]) -> str:
        ends = [place for place, token in enumerate(written) if token < 0 or token in self.tokenizer.end_tokens]
        return self.tokenizer.decode(written[: min(ends, default=None)], after=self.tokenizer.end_tokens[:1])


def _turns(problem: TextProblem) -> "Turns":
    return getattr(problem.prompt, "turns", [("user", problem.prompt)])
