"""A recorded step as one web page that needs no other file. It holds the tensors, and the rules that join them."""

import base64
import html
import json
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from tinyarith.classroom.auditing import formulas, links, text
from tinyarith.classroom.auditing.arithmetic import ROUNDING, explain, rules_of
from tinyarith.classroom.auditing.cells import Cell, shown_tensors, telling_cell
from tinyarith.classroom.auditing.constants import constants_of
from tinyarith.classroom.auditing.record import SPACE, TERM, TOKEN_AXES, Record, RecordedOp, Tensor
from tinyarith.classroom.axes import AXIS_MEANINGS
from tinyarith.training.losses import OF_A_TERM
from tinyarith.util.shell import without_folders

KIND = "audit page"
MOST_NUMBERS = 8 * 10**6  # about 43 MB of page
_SCRIPTS = ("trace.js", "worksheet.js", "place.js", "heatmap.js", "working.js", "page.js")
_PADDING = "\N{MIDDLE DOT}"  # as a label

Command = tuple[str, str, str]  # the text before an op's name, between that and a cell, and after the cell
IN_PYTHON = ('step["', '"].explain("', '")  # in Python, where step is this trace')


class Limits(NamedTuple):
    """The most that a page keeps along an axis."""

    problems: int | None = None
    tokens: int | None = None
    of_update: int | None = None  # along any other axis, in the clip and the updates
    of_model: int | None = None


# The first of these that fits is used. The page says where it has cut a tensor short.
_LIMITS = (Limits(), Limits(4), Limits(4, None, 64), Limits(4, 256, 64), Limits(4, 128, 64), Limits(4, 128, 64, 128))


def page(
    record: Record,
    first: str | None = None,
    chosen: Cell | None = None,
    only: Sequence[str] = (),
    command: Command = IN_PYTHON,
    book: str | None = None,
) -> str:
    """The page opens at the op `first` and its cell `chosen`, or else at the first attention.

    `book` is the address of the book, relative to the page, for a link back to it.
    """
    names = list(only) or record.names
    rows = [row for row in record.rows if row.name in names]
    first = first or next((name for name in names if name.endswith(".attn")), names[0])
    limits = next((each for each in _LIMITS if _size(rows, each) <= MOST_NUMBERS), _LIMITS[-1])
    contents, length = _Contents(record, limits), record.micro_batch.tokens.shape[1]
    document = {
        "model": text.model_line(record),
        "loss": f"{record.loss:.6g}",
        "problems": [
            {
                "text": str(problem),
                "labels": record.labels("T", length, row, _PADDING),
                "length": min(int(record.lengths[row]), length),
                "prompt": record.last_of_prompt(row) + 1,
            }
            for row, problem in enumerate(record.problems)
        ],
        "problemsKept": len(record.problems[: limits.problems]),
        "vocabulary": record.labels("V", record.logits.shape[-1]),
        "axes": AXIS_MEANINGS,
        "tokenAxes": TOKEN_AXES,
        "padding": _PADDING,
        "space": SPACE,
        "command": command,
        "rounding": ROUNDING._asdict(),
        "book": book,
        "first": {
            "op": first,
            "cell": chosen and str(chosen),
            "lines": chosen and explain(record, first, chosen).lines,
        },
        "rules": {row.op: rules_of(row.op) for row in rows},
        "constants": {name: contents.constants(name) for name in names},
        "rows": [contents.row(row) for row in rows],
        "arrays": [base64.b64encode(content).decode() for content in contents.arrays],
    }
    # With no "<" in it, nothing in the data can end its script element.
    data = json.dumps(document, separators=(",", ":")).replace("<", "\\u003c")
    script = "\n".join(map(_asset, _SCRIPTS))
    shell = _asset("page.html").replace("/*style*/", _asset("page.css")).replace("/*script*/", script)
    return shell.replace("/*data*/", data)


def framed(content: str) -> str:
    """A page inside a notebook, where it can touch nothing of the notebook's."""
    style = "width:100%;height:640px;border:1px solid #ccc"
    return f'<iframe title="audit" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(content)}"></iframe>'


def table(record: Record) -> str:
    """The list of ops, in HTML with no script."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", (row.direction, *text.row_cells(record, row))) for row in record.rows)
    title = html.escape("\n".join(text.heading(record)))
    rows = f"<table>{line('th', ('pass', *text.COLUMNS))}{body}</table>"
    return f'<pre>{title}</pre><div style="max-height:22em;overflow:auto">{rows}</div>'


class _Contents:
    """Describes the rows, and collects their arrays."""

    def __init__(self, record: Record, limits: Limits) -> None:
        self.record, self.limits = record, limits
        self.origins, self.joins, self.partners = links.origins(record), links.joins(record), links.partners(record)
        self.arrays: dict[bytes, int] = {}  # one op's output is the next one's input, and is stored once

    def row(self, row: RecordedOp) -> dict[str, Any]:
        shown = shown_tensors(row)
        telling = [each for each in shown if each.name in ("probs", "dscores") and "H" in each.axes]
        return {
            "op": row.name,
            "kind": row.op,
            "block": ".".join(row.name.split(".")[:2]) if row.name.startswith("blocks.") else "",
            "pass": row.direction,
            "summary": " ".join(row.formula.split("\n\n")[0].split()).partition(". ")[0].rstrip(".") + ".",
            "formula": [{"text": each, "isFormula": formulas.is_formula(each)} for each in formulas.paragraphs_of(row)],
            "settings": text.settings_line(row),
            "code": f"{without_folders(row.file)}:{row.line}, {row.flops:,} FLOPs",
            "source": row.source,
            "note": text.OURS_INSIDE if row.is_a_students else "",
            "weights": row.weights,
            "first": next(each.name for each in telling + [each for each in shown if each.role == "output"]),
            "tensors": [self._tensor(row, tensor) for tensor in row.tensors],
        }

    def constants(self, op: str) -> dict[str, dict[str, Any]]:
        """The constants for each weight that the op works on. An op of the model has one set, under an empty name."""
        row = self.record.rows_of(op)[0]
        if not rules_of(row.op):
            return {}

        def stored(x: Any) -> Any:
            if isinstance(x, np.ndarray):
                return self._array(x, tuple(min(size, self.limits.of_update or size) for size in x.shape))
            return _number(x) if isinstance(x, float) else x

        weights = [*row.weights, *[""] * (row.op == "clip")] or [""]
        return {each: {name: stored(x) for name, x in constants_of(self.record, op, each).items()} for each in weights}

    def _tensor(self, row: RecordedOp, tensor: Tensor) -> dict[str, Any]:
        link = links.Link(row.name, tensor.name)
        joined = self.joins.get(link)
        return self._array(tensor.values, _kept(row, tensor, self.limits)) | {
            "name": tensor.name,
            "part": tensor.part,
            "weight": tensor.weight,
            "role": tensor.role,
            "axes": tensor.axes,
            "telling": telling_cell(self.record, tensor).at,
            "isGradient": links.is_gradient(row, tensor),
            "origin": joined.parts[0] if joined and len(joined.parts) == 1 else self.origins.get(link),
            "joined": joined and joined._asdict(),
            "partner": self.partners.get(link),
            "source": "" if link in self.origins else _source(self.record, row, tensor, link in self.partners),
        }

    def _array(self, values: np.ndarray, kept: tuple[int, ...]) -> dict[str, Any]:
        content = np.asarray(values[tuple(map(slice, kept))], "<f4").tobytes()
        return {"shape": values.shape, "kept": kept, "array": self.arrays.setdefault(content, len(self.arrays))}


def _source(record: Record, row: RecordedOp, tensor: Tensor, has_partner: bool) -> str:
    """Where an input comes from, if no op made it."""
    if tensor.role != "input":
        return ""
    if tensor.name == "dloss":
        return "The backward pass starts here: the gradient of the loss with respect to itself is 1."
    if tensor.name == "mask":
        return "A part of the model that has no gradient: training closes the entries that no head uses."
    if "B" not in tensor.axes and not links.is_gradient(row, tensor):
        if row.op == TERM or tensor.weight.startswith(OF_A_TERM):
            return "A weight of a loss term. A model does not hold it, so it has the value that training starts from."
        if not record.checkpoint.step:
            return "A weight of the model. The weights are fresh, so it has the value that training starts from."
        return "A weight of the model, learned in training."
    return f"An input of {row.name}." if has_partner or tensor.weight else "It comes from the text, and no op made it."


def _kept(row: RecordedOp, tensor: Tensor, limits: Limits) -> tuple[int, ...]:
    most = {"B": limits.problems} | dict.fromkeys(TOKEN_AXES, limits.tokens)
    other = limits.of_update if row.direction == "update" else limits.of_model
    sizes = zip(tensor.axes, tensor.values.shape, strict=True)
    return tuple(min(size, most.get(axis, other) or size) for axis, size in sizes)


def _size(rows: list[RecordedOp], limits: Limits) -> int:
    distinct = {(id(tensor.values), _kept(row, tensor, limits)) for row in rows for tensor in row.tensors}
    return sum(math.prod(kept) for _, kept in distinct)


def _number(x: float) -> float | dict[str, str]:
    """JSON has no infinity and no NaN."""
    return x if math.isfinite(x) else {"number": json.dumps(x)}


def _asset(name: str) -> str:
    return (resources.files(__package__) / "browser" / name).read_text(encoding="utf-8")
