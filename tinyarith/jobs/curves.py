"""The picture of a run: its loss and its accuracy, on the training side and on held-out problems."""

from pathlib import Path
from typing import Any

from tinyarith.storage.run_folder import Metrics
from tinyarith.training.losses import CROSS_ENTROPY
from tinyarith.util.atomic_write import write_whole
from tinyarith.util.pictures import as_png, new_figure

_MARKERS = "os^vD"
_TRAINING, _HELD_OUT = dict(label="training", color="C0"), dict(label="held out", color="C1")


def draw_curves(rows: list[Metrics], path: Path) -> None:
    scored = [row for row in rows if "by_op" in row]
    operators = list(scored[-1]["by_op"]) if scored else []
    with_terms = [row for row in rows if "loss_terms" in row]
    has_answers = not any("train_loss" in row for row in rows)  # text with no prompts has only a loss
    panels = 1 + bool(with_terms) + has_answers + (len(operators) > 1)
    figure = new_figure(4.75 * panels, 3.2)
    loss, *others = figure.subplots(1, panels, sharex=True, squeeze=False)[0]
    (_draw_reward if rows and "reward" in rows[0] else _draw_loss)(loss, rows)
    if with_terms:
        _draw_terms(others.pop(0), with_terms)
    if has_answers:
        _draw_accuracy(others.pop(0), scored)
    for axes in others:
        axes.set(title="Held out, by operation", ylabel="% right", ylim=(-3, 103))
        for index, op in enumerate(operators):
            points = [(row["step"], _percent(row["by_op"][op])) for row in scored if op in row["by_op"]]
            _line(axes, points, marker=_MARKERS[index], markersize=4, color=f"C{index + 2}", label=f"a {op} b")
    for axes in figure.axes:
        axes.set_xlabel("step")
        axes.grid(alpha=0.25)
        if axes.lines:
            axes.legend()
    write_whole(path, as_png(figure))


def _draw_accuracy(axes: Any, scored: list[Metrics]) -> None:
    axes.set(title="Accuracy", ylabel="% right", ylim=(-3, 103))
    training = [(row["step"], 100 * row["train_accuracy"]) for row in scored if "train_accuracy" in row]
    _line(axes, training, marker=".", **_TRAINING)
    _line(axes, [(row["step"], _percent(row)) for row in scored], marker=".", **_HELD_OUT)
    if any(row["tokens"] != row["total"] for row in scored):  # an answer of one token would repeat the line above
        tokens = [(row["step"], 100 * row["token_accuracy"]) for row in scored]
        _line(axes, tokens, linestyle=":", color="black", label="held out, single tokens")
    if not scored:
        axes.text(0.5, 0.5, "not evaluated", ha="center", transform=axes.transAxes)


def _draw_loss(axes: Any, rows: list[Metrics]) -> None:
    """The held-out loss is the cross-entropy alone, so the line beside it leaves any further terms out too."""
    axes.set(title="Cross-entropy" if rows and "loss_terms" in rows[-1] else "Loss", yscale="log")
    training = [(row["step"], row.get("loss_terms", {}).get(CROSS_ENTROPY.name, row["loss"])) for row in rows]
    _line(axes, [(step, max(loss, 1e-8)) for step, loss in training], linewidth=0.9, **_TRAINING)
    held_out = [(row["step"], max(row["held_out_loss"], 1e-8)) for row in rows if row.get("held_out_loss") is not None]
    _line(axes, held_out, marker=".", **_HELD_OUT)


def _draw_terms(axes: Any, rows: list[Metrics]) -> None:
    _line(axes, [(row["step"], row["loss"]) for row in rows], linewidth=0.9, color="black", label="their sum")
    for name in rows[-1]["loss_terms"]:
        _line(axes, [(row["step"], row["loss_terms"][name]) for row in rows], linewidth=0.9, label=name)
    axes.set_title("Loss terms, in training")
    if min(min(row["loss_terms"].values()) for row in rows) > 0:
        axes.set_yscale("log")
    else:  # a term may be 0 or negative
        axes.set_yscale("symlog", linthresh=1e-3)


def _draw_reward(axes: Any, rows: list[Metrics]) -> None:
    """Draw the reward in place of the loss, which stays near 0 when a model learns from reward."""
    axes.set(title="Reward", ylabel="fraction of a batch", ylim=(-0.03, 1.03))
    _line(axes, [(row["step"], row["reward"]) for row in rows], label="reward: sampled answers right", color="C0")
    mixed = [(row["step"], row["mixed_groups"]) for row in rows]
    _line(axes, mixed, linewidth=0.9, label="groups with unequal rewards", color="gray")


def _line(axes: Any, points: list[tuple[int, float]], **style: Any) -> None:
    """Rows written by an earlier version lack some measures, whose lines are then left out."""
    if points:
        axes.plot(*zip(*points, strict=True), **style)


def _percent(count: Metrics) -> float:
    return 100 * count["correct"] / count["total"]
