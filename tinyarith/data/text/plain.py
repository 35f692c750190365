"""Text with no prompt, in which the model learns every character: the items of a list, or windows of running text."""

from collections.abc import Callable

import numpy as np

from tinyarith.data.batch import Batch, Prompts, Role
from tinyarith.data.format import Format, Step
from tinyarith.data.problems import Ints
from tinyarith.data.text.format import END, LABELS, SEPARATOR
from tinyarith.data.text.problems import TextProblem, TextProblems
from tinyarith.data.tokenizer import Tokenizer


class PlainText(Format[TextProblem, TextProblems]):
    """A problem's `prompt` holds the whole text. An item stands between two special tokens, and a window between none.

    Both kinds have those tokens, so that a model of either can go on to learn prompts and completions.
    """

    name, shortest_prompt = "plain", 1

    def __init__(self, characters: str, positions: int, are_items: bool) -> None:
        self.characters, self.tokenizer = characters, Tokenizer(SEPARATOR + END + characters)
        self.max_length, self.longest_line = positions, positions + 1  # the last token is only a target
        self.before, self.after = (SEPARATOR, END) if are_items else ("", "")
        self.end = self.tokenizer.ids[END] if are_items else None

    def prompt(self, problem: TextProblem) -> str:
        return (self.before + problem.prompt)[0]

    def steps(self, problem: TextProblem, written: str = "") -> list[Step]:
        return [Step("text", (self.before + problem.prompt + self.after)[1:])]

    def read(self, op: str, written: str) -> str:
        return self.show(written)

    def lay_out(self, problem: TextProblem, written: str) -> list[str]:
        return []

    def show(self, text: str) -> str:
        return text.replace(SEPARATOR, "").replace(END, "")

    def label(self, token: str) -> str:
        return LABELS.get(token, token if token.isprintable() else ascii(token)[1:-1])

    def encode(self, problems: TextProblems, rng: np.random.Generator | None = None) -> Batch:
        lines = list(map(self.text, problems))
        lengths = np.array([len(line) for line in lines])
        columns = np.arange(lengths.max())
        in_line = columns < lengths[:, None]  # (B, L)
        tokens = np.zeros(in_line.shape, np.int32)
        tokens[in_line] = self.tokenizer.encode("".join(lines))
        return Batch(tokens, np.where(in_line & (columns > 0), Role.STEP, Role.GIVEN).astype(np.int8), lengths)

    def prompts(self, problems: TextProblems) -> list[Prompts]:
        first_tokens = np.array([self.tokenizer.encode(self.prompt(problem)) for problem in problems])
        return [Prompts(np.arange(len(problems)), first_tokens, self.max_length)]

    def follow(self, prompts: Prompts) -> tuple[Ints, Callable[[Ints], Ints]]:
        """Plain text has no places."""
        rows, length = prompts.tokens.shape
        return np.zeros((rows, length + prompts.steps), np.int32), np.zeros_like
