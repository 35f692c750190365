"""A prompt, a separator, a completion and an end token. Every character is one token."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinyarith.data.batch import Batch, Prompts, Role
from tinyarith.data.format import Format, Step
from tinyarith.data.problems import Ints, Mask
from tinyarith.data.text.problems import TextProblem, TextProblems, quoted
from tinyarith.data.tokenizer import Tokenizer
from tinyarith.errors import InputError

SEPARATOR, END = "\x02", "\x03"  # ASCII's "start of text" and "end of text", which leave every printable one free
LABELS = {SEPARATOR: "<sep>", END: "<end>"}
_SPARE_POSITIONS = 8  # for a prompt a little longer than any in the data, and for the probes that shift the text


class Layout(NamedTuple):
    """All that a model needs of its data, in order to be asked. Lengths are in characters."""

    characters: str
    shortest_prompt: int
    longest_prompt: int
    longest_completion: int
    longest_example: int


class TextFormat(Format[TextProblem, TextProblems]):
    name = "text"

    def __init__(self, layout: Layout) -> None:
        self.layout, self.tokenizer = layout, Tokenizer(SEPARATOR + END + layout.characters)
        self.end = self.tokenizer.ids[END]
        self.shortest_prompt, self.longest_line = layout.shortest_prompt + 1, layout.longest_example + 2
        self.most_written = layout.longest_completion + 1
        self.max_length = layout.longest_prompt + 1 + self.most_written + _SPARE_POSITIONS

    def check(self, problem: TextProblem) -> None:
        """Whether the model has the tokens and the room to read the prompt."""
        if not problem.prompt:
            raise InputError("the prompt is empty")
        if unknown := [x for x in problem.prompt if x in LABELS or x not in self.tokenizer.ids]:
            raise InputError(f"{problem.folded} holds {quoted(unknown[0])}, which is nowhere in this model's data")
        if len(problem.prompt) > (room := self.layout.longest_prompt + _SPARE_POSITIONS):
            raise InputError(f"{problem.folded} is too long: this model has room for {room:,} characters")

    def prompt(self, problem: TextProblem) -> str:
        return problem.prompt + SEPARATOR

    def spell(self, completion: str) -> str:
        """The tokens that the model should write."""
        return completion + END

    def steps(self, problem: TextProblem, written: str = "") -> list[Step]:
        workings = [self.spell(completion) for completion in problem.completions]
        return [Step("completion", written if written in workings else workings[0])] if workings else []

    def first_wrong_step(self, problem: TextProblem, written: str) -> None:
        """A completion has no steps that we know of."""

    def read(self, op: str, written: str) -> Any:
        completion, ended, _ = written.partition(END)
        return completion if ended else None

    def lay_out(self, problem: TextProblem, written: str) -> list[str]:
        return []

    def show(self, text: str) -> str:
        return text.partition(END)[0].replace(SEPARATOR, " -> ")

    def label(self, token: str) -> str:
        return LABELS.get(token, token if token.isprintable() else ascii(token)[1:-1])

    def encode(self, problems: TextProblems, rng: np.random.Generator | None = None) -> Batch:
        prompts, lines = [self.prompt(problem) for problem in problems], []
        for prompt, problem in zip(prompts, problems, strict=True):
            if not (choices := problem.completions):
                raise InputError(f"no completion is known for {problem.folded}: give one with --completion")
            lines.append(prompt + self.spell(choices[rng.integers(len(choices)) if rng and choices[1:] else 0]))
        starts, lengths = (np.array([len(text) for text in texts]) for texts in (prompts, lines))
        if lengths.max() > self.max_length:
            raise InputError(f"a prompt with its completion is too long for this model's {self.max_length} positions")
        columns = np.arange(lengths.max())
        in_line = columns < lengths[:, None]  # (B, L)
        tokens = np.zeros(in_line.shape, np.int32)
        tokens[in_line] = self.tokenizer.encode("".join(lines))
        roles = np.where(in_line & (columns >= starts[:, None]), Role.STEP, Role.GIVEN).astype(np.int8)
        return Batch(tokens, roles, lengths)

    def prompts(self, problems: TextProblems) -> list[Prompts]:
        prompts = [self.tokenizer.encode(self.prompt(problem)) for problem in problems]
        lengths = np.array([len(prompt) for prompt in prompts])
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        return [Prompts(rows, np.array([prompts[row] for row in rows]), self.most_written) for rows in groups]

    def follow(self, prompts: Prompts) -> tuple[Ints, Callable[[Ints], Ints]]:
        """Plain text has no places."""
        rows, length = prompts.tokens.shape
        return np.zeros((rows, length + prompts.steps), np.int32), np.zeros_like

    def read_tokens(self, ops: Ints, written: Ints) -> tuple[Ints, Mask]:
        texts = (self.tokenizer.decode(row[row >= 0].tolist()) for row in written)
        answers = [self.read("", text) for text in texts]
        return np.array(answers, object), np.array([answer is not None for answer in answers])
