"""The studies' figures and tables."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tinyarith.lab import measures
from tinyarith.lab.claims import Values
from tinyarith.lab.study import Results, Row, Table
from tinyarith.model.config import POSITION_SCHEMES

OURS, THEIRS = "#1f5fa8", "#c4541c"
TAKE_OFF, SOLVED = 0.1, 0.9


def dots(figure: Any, rows: Sequence[Row], values: Values, failures: dict[str, int]) -> None:
    """A dot for every seed, a bar at the median, and the published figure below them."""
    axes = figure.subplots()
    for y, row in enumerate(rows):
        if y % 2:
            axes.axhspan(y - 0.4, y + 0.6, color="black", alpha=0.05, linewidth=0)
        if seeds := [100 * value for value in values.get(row.label, ())]:
            axes.plot([min(seeds), max(seeds)], [y, y], color=OURS, linewidth=1)
            axes.plot(seeds, [y] * len(seeds), "o", color=OURS, alpha=0.5, markersize=5, label="a seed")
            axes.plot(statistics.median(seeds), y, "|", color="black", markersize=12, mew=1.8, label="median")
        if failures[row.label] or not seeds:
            axes.text(50, y, f"{failures[row.label]} failed" if failures[row.label] else "not run", va="center")
        if row.published:
            scale, median, low, high = row.published
            axes.plot([low or median, high or median], [y + 0.3] * 2, color=THEIRS, linewidth=1)
            face = THEIRS if scale == "small" else "white"
            axes.plot(median, y + 0.3, "D", color=THEIRS, mfc=face, markersize=5, label=f"published, {scale} model")
    # Rows may count different things. Those that count the second kind are marked *, the third ** and so on.
    marks = {what: "*" * i for i, what in enumerate(dict.fromkeys(map(_counted, rows)))}
    axes.set_yticks(range(len(rows)), [row.label + marks[_counted(row)] for row in rows], parse_math=False)
    axes.set_xlabel("      ".join(f"{mark} {what}".strip() for what, mark in marks.items()), parse_math=False)
    axes.set(xlim=(-2, 102), ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x", alpha=0.25)
    handles, labels = axes.get_legend_handles_labels()
    if unique := dict(zip(labels, handles, strict=True)):
        figure.legend(unique.values(), unique, loc="outside upper right", ncols=4, frameon=False, fontsize=9)


def _counted(row: Row) -> str:
    if row.measure.name.startswith(measures.EXACT.name):
        return "% of held-out problems right"
    return "% of the answers' tokens right" if row.measure.name == measures.TOKENS.name else f"{row.measure.name}, in %"


def digit_accuracy(figure: Any, results: Results) -> None:
    axes = figure.subplots()
    for label, marker in zip([label for label in results.records if "," not in label], "os^v", strict=False):
        if seeds := results.measured(label, measures.DIGITS):
            axes.plot(100 * np.median(seeds, 0), marker=marker, label=label)
    figure.suptitle("Which digits of the answer are right", fontsize=11)
    axes.axhline(10, color="grey", linestyle=":", label="chance")
    axes.set(xlabel="digit of the answer (0 is the units)", ylim=(0, 103), xticks=range(int(axes.get_xlim()[1]) + 1))
    axes.set_ylabel("% with this digit right, median")
    figure.legend(loc="outside right center", frameon=False)


def wrong_steps(results: Results) -> Table:
    table = [["setting", "wrong workings, all seeds", "the step that first goes wrong"]]
    for label in results.records:
        seeds = results.measured(label, measures.WRONG_STEPS)
        counts = sum(map(Counter, seeds), Counter[str]())
        if seeds and ("partials" in label or "running" in label):
            commonest = ", ".join(f"{step} ({count})" for step, count in counts.most_common(3))
            table.append([label, f"{counts.total()} of {measures.SAMPLES * len(seeds)}", commonest])
    return table


def learning_curves(figure: Any, results: Results) -> None:
    formats = list(dict.fromkeys(label.split(", ")[0] for label in results.records))
    panels = figure.subplots(len(formats), len(POSITION_SCHEMES), sharex=True, sharey="row")
    figure.get_figure().set_figheight(figure.get_figure().get_figheight() + 2)
    figure.suptitle("% right during training, a line for each seed", fontsize=11)
    for format, row in zip(formats, panels, strict=True):
        for scheme, axes in zip(POSITION_SCHEMES, row, strict=True):
            for record in results.records[f"{format}, {scheme}"]:
                steps, shares = np.array(record["curve"]).reshape(-1, 2).T
                axes.plot(steps, 100 * shares, color=OURS, alpha=0.7, linewidth=1)
            axes.tick_params(labelsize=8)
        row[0].set_ylabel(format)
    for scheme, top, bottom in zip(POSITION_SCHEMES, panels[0], panels[-1], strict=True):
        top.set_title(scheme, fontsize=10)
        bottom.set_xlabel("step")


def first_step_at(score: float, record: dict[str, Any]) -> int | None:
    return next((step for step, share in record["curve"] if share >= score), None)


def solving_steps(results: Results, rows: str) -> Table:
    """The step at which each seed first solves the task, for the rows whose labels contain the text `rows`."""
    table = [["setting", f"seeds at {SOLVED:.0%} in an evaluation during the run", "the first such step"]]
    for label, records in results.records.items():
        if rows in label and records:
            steps = [first_step_at(SOLVED, record) for record in records]
            table.append([label, f"{sum(map(bool, steps))} of {len(steps)}", _listed_steps(steps)])
    return table


def _listed_steps(steps: Iterable[int | None]) -> str:
    return ", ".join(str(step or "never") for step in steps)


def take_off_steps(results: Results) -> Table:
    formats = list(dict.fromkeys(label.split(", ")[0] for label in results.records))
    table = [[f"step at which each seed first gets {TAKE_OFF:.0%} right", *formats]]
    for scheme in POSITION_SCHEMES:
        rows = (results.records[f"{format}, {scheme}"] for format in formats)
        table.append([scheme, *(_listed_steps(first_step_at(TAKE_OFF, run) for run in runs) for runs in rows)])
    return table


def attention_maps(figure: Any, results: Results) -> None:
    figure.get_figure().set_figheight(figure.get_figure().get_figheight() + 1.5)
    figure.suptitle("Where each digit of the answer (row) looks in the problem (column)", fontsize=11)
    panels = figure.subplots(2, 3)
    for label, axes in zip(results.records, panels.ravel(), strict=True):
        axes.set_title(label, fontsize=10)
        for found in results.measured(label, measures.ATTENTION)[:1]:
            image = axes.imshow(found["weights"], cmap="Blues", vmin=0, vmax=0.6)
            axes.set_xticks(range(len(found["columns"])), found["columns"])
            axes.set_yticks(range(len(found["rows"])), found["rows"])
            if axes is panels[0, 0]:
                figure.colorbar(image, ax=panels, shrink=0.7, label="share of attention")


def leaks(results: Results) -> Table:
    table = [["held-out problems", "mirror trained on", "1 digit from a trained one", "2 digits", "3 or more"]]
    for label in results.records:
        leaked, distances = (results.measured(label, m) for m in (measures.LEAKED, measures.DISTANCES))
        if leaked and distances:  # every seed has the same pool
            counts = np.pad(distances[0], (0, 4))
            shares = [leaked[0], *(np.array([counts[1], counts[2], counts[3:].sum()]) / counts.sum())]
            table.append([label, *(f"{share:.0%}" for share in shares)])
    return table


def tokenizer_counts(results: Results) -> Table:
    table = [["public tokenizer", "tokens per ASCII digit", "tokens per Odia digit", "Odia tokens unknown to it"]]
    for name, found in results.notes.get("tokenizers", {}).items():
        table.append([name, f"{found['ascii']:.2f}", f"{found['odia']:.2f}", f"{found['unknown']:.0%}"])
    return table


def hardest_remainders(results: Results) -> Table:
    table = [["format", "problems with a >= b, grouped by", "most often wrong", "least often wrong"]]
    for label in results.records:
        for view, shares in percent_wrong(results, label).items():
            ends = (max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__))
            table.append([label, view, *(f"{kind}, at {shares[kind]:.0f}%" for kind in ends)])
    return table


def percent_wrong(results: Results, label: str) -> dict[str, dict[str, float]]:
    """The percentage wrong over all seeds, for each way of grouping the a % b problems and for each group."""
    seeds, found = results.measured(label, measures.MODULO_ERRORS), {}
    for view in seeds[0] if seeds else ():
        wrong, total = np.sum([list(seed[view].values()) for seed in seeds], 0).T
        found[view] = dict(zip(seeds[0][view], 100 * wrong / np.maximum(total, 1), strict=True))
    return found


def overall_percent_wrong(results: Results, label: str) -> float:
    seeds = results.measured(label, measures.MODULO_ERRORS)
    wrong, total = np.sum([counts for seed in seeds for counts in seed["divisor"].values()], 0)
    return 100 * wrong / total


def modulo_errors(figure: Any, results: Results) -> None:
    figure.suptitle("Errors, where a >= b", fontsize=11)
    panels = figure.subplots(1, 3, sharey=True)
    for label, marker in zip(results.records, "os", strict=True):
        for axes, (view, shares) in zip(panels, percent_wrong(results, label).items(), strict=False):
            axes.plot(list(shares), list(shares.values()), marker=marker, label=label)
            axes.set(xlabel=view, ylim=(0, 103))
            axes.tick_params(axis="x", labelsize=7)
    panels[0].set_ylabel("% wrong, all seeds")
    if panels[0].lines:
        panels[0].legend()
