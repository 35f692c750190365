"""Results on stdout, for a person or as JSON."""

import json
import re
import uuid
from collections.abc import Sequence
from typing import Any

from tinyarith.data.long_numbers import to_text
from tinyarith.evaluation.generation import Sample
from tinyarith.evaluation.language_model import LanguageModel
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.scoring import Score, percent
from tinyarith.tasks.own.plain_task import PlainTask

SHOWN = 20


def print_json(document: Any) -> None:
    """json would take minutes over a number of a million digits. So long numbers go through it as tagged text."""
    tag = uuid.uuid4().hex

    def tagged(x: Any) -> Any:
        if isinstance(x, dict):
            return {key: tagged(value) for key, value in x.items()}
        if isinstance(x, list | tuple):
            return list(map(tagged, x))
        return tag + to_text(x) if isinstance(x, int) and x.bit_length() > 2000 else x

    print(re.sub(f'"{tag}(-?[0-9]+)"', r"\1", json.dumps(tagged(document), allow_nan=False)))


def print_score(title: str, score: Score) -> None:
    print(f"{title}: {score.correct:,} of {score.total:,} right ({percent(score.correct, score.total, 3)})")
    if len(score.by_op()) > 1:
        for op, (correct, total) in score.by_op().items():
            print(f"  {op:<2} {correct:>9,} of {total:>9,}  {percent(correct, total, 3):>8}")


def print_samples(model: Model, samples: Sequence[Sample], raw: bool = False) -> None:
    has_no_template = isinstance(model, LanguageModel) and not model.base.tokenizer.template
    continues = raw or has_no_template or isinstance(model.task, PlainTask)
    texts = [f"{prompt}{'' if continues else ' -> '}{text}" for prompt, text in samples]
    print(*texts, sep="\n---\n" if any("\n" in text for text in texts) else "\n")


def print_some(title: str, lines: Sequence[str], count: int, shown: int = SHOWN) -> None:
    if count:
        print(f"{title} ({count:,}):")
        for line in lines[:shown]:
            print(f"  {line}")
    if count > shown:
        print(f"  and {count - shown:,} more: --json lists them")
