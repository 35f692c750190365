"""Which of a record's fields are its prompt and its completion."""

from collections.abc import Sequence
from typing import NamedTuple

from tinyarith.problem_files.reader import shorten
from tinyarith.problem_files.reading import Reading

# The first of these pairs that a record has is its prompt and its completion.
_PAIRS = [("prompt", "completion"), ("input", "output"), ("question", "answer"), ("instruction", "output")]
PROMPTS = ("prompt", "input", "question", "instruction", "problem", "query", "user", "source", "src", "text")
COMPLETIONS = ("completion", "output", "answer", "response", "solution", "assistant", "target", "tgt", "label")
IN_FRONT = ("system", "instruction", "context", "earlier turns")  # these join the prompt, each on its own line
ROW_NAMES = ("", "id", "index")  # fields that only tell one record from another


class Choice(NamedTuple):
    prompt: list[int]  # the fields that are joined
    completion: int
    unused: list[int]


def plain(name: str) -> str:
    return name.strip("\ufeff \t\xa0").lower()


def is_known(name: str) -> bool:
    return plain(name) in (*PROMPTS, *COMPLETIONS)


def choose(typed: Sequence[str], reading: Reading, in_order: bool, in_front: Sequence[str] = IN_FRONT) -> Choice | str:
    """The choice for a record with these names, or the reason why there is none."""
    names, listed = list(map(plain, typed)), ", ".join(map(shorten, typed[:20])) or "none"
    prompt: list[int] = []
    completion: list[int] = []
    for columns, flag, given in (
        (prompt, "--prompt-field", reading.prompt_field),
        (completion, "--completion-field", reading.completion_field),
    ):
        for name in (
            [] if not given else [given] if plain(given) in names or columns is completion else given.split(",")
        ):
            found = _called([plain(name)], names) or [c for c in range(len(names)) if str(c + 1) == name.strip()]
            if len(found) != 1:
                return f"{flag} {shorten(name)} must name one of its fields, which are {listed}"
            columns += found
    if set(prompt) & set(completion):
        return "--prompt-field and --completion-field name the same field"

    free = [column for column, name in enumerate(names) if name not in ROW_NAMES and column not in prompt + completion]
    usable = {names[column] for column in free}
    known: Sequence[str | None] = next((x for x in _PAIRS if set(x) <= usable and not (prompt or completion)), ())
    known = known or (
        next((name for name in PROMPTS if name in usable), None),
        min(answers) if len(answers := usable & set(COMPLETIONS)) == 1 else None,
    )
    prompt, completion = prompt or _called(known[:1], names), completion or _called(known[1:], names)
    others = [column for column in free if column not in prompt + completion and names[column] not in in_front]
    if len(others) == (not prompt) + (not completion) and (in_order or len(others) < 2):
        prompt, completion = prompt or others[:1], completion or others[-1:]
    if not prompt or len(completion) != 1 or (len(prompt) > 1 and not reading.prompt_field):
        return (
            f"it is not clear which of its fields ({listed}) are the prompt and the completion: "
            "name them with --prompt-field and --completion-field"
        )
    if not reading.prompt_field:
        prompt = [column for column in _called(in_front, names) if column not in prompt + completion] + prompt
    return Choice(prompt, completion[0], [column for column in free if column not in prompt + completion])


def _called(wanted: Sequence[str | None], names: list[str]) -> list[int]:
    return [column for each in wanted for column, name in enumerate(names) if name == each]
