"""The trace of a model that is too large for a training step to be kept: the forward pass alone."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from tinyarith.classroom.auditing.record import RecordedOp
from tinyarith.classroom.auditing.rows import model_rows
from tinyarith.errors import InputError
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.token_check import check_tokens
from tinyarith.introspection.hooks import Seen, hooked
from tinyarith.introspection.traced import Call, traced
from tinyarith.model import transformer
from tinyarith.ops.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class ForwardTrace:
    """Each op's inputs, inner variables and output: `trace["blocks.0.attn"]["probs"]`. There are no gradients."""

    tokens: Array  # (B, T), padded on the right
    labels: list[list[str]]  # the text of each token, without the padding
    rows: list[RecordedOp]

    @property
    def names(self) -> list[str]:
        return [row.name for row in self.rows]

    @property
    def logits(self) -> Array:
        return self["head"]["y"]

    def __getitem__(self, op: str) -> dict[str, Array]:
        if op not in self.names:
            near = difflib.get_close_matches(str(op), self.names, 4, 0)
            raise InputError(f"this pass has no op {op!r}: the nearest are {', '.join(near)}")
        return {tensor.name: tensor.values for tensor in self.rows[self.names.index(op)].tensors}

    def __repr__(self) -> str:
        lines = ["|".join(repr(label)[1:-1] for label in text) for text in self.labels]
        lines += ["", f"{'call':<22}{'op':<12}{'output':<20}{'FLOPs':>14}{'rms':>10}"]
        for row in self.rows:
            y = row.output.values
            lines.append(f"{row.name:<22}{row.op:<12}{y.shape!s:<20}{row.flops:>14,}{np.sqrt((y * y).mean()):>10.3g}")
        return "\n".join(
            [*lines, f"{len(self.rows)} ops, {sum(row.flops for row in self.rows):,} FLOPs, forward only."]
        )

    def __getattr__(self, name: str) -> NoReturn:
        more = name in ("check", "grads", "loss", "save", "save_html", "tensors")
        reason = ": it holds only the forward pass, so read its arrays by op, or from rows" if more else ""
        raise AttributeError(f"the trace of a Hugging Face model has no {name}{reason}")


def trace_forward(texts: str | Sequence[str], model: Model) -> ForwardTrace:
    batch, calls, replaced = model.encode(texts), list[Call](), Seen()
    tokens = check_tokens(model.config, batch.tokens)
    table = traced(hooked(model.backend.readable.ops, model.hooks, replaced), calls)
    transformer.forward(table, model.config, model.checked_weights, tokens)
    labels = [list(map(model.token_text, row[:length])) for row, length in zip(tokens, batch.lengths, strict=True)]
    return ForwardTrace(tokens, labels, list(model_rows(calls, model.config, replaced)))
