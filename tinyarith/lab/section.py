"""One study's part of the findings: the answer and the verdicts first, then source, method, scores and figure."""

import re
import statistics
from pathlib import Path

from tinyarith.lab import claims, figures
from tinyarith.lab.document import Document, Markup, bold, inline, link
from tinyarith.lab.runs import Runs
from tinyarith.lab.settling import what_would_settle
from tinyarith.lab.study import Row, Source, Study
from tinyarith.util.pictures import new_figure, save_figure

REPORT = "study report"  # the kind of output that the page, its figures and its CSV are


def title(study: Study) -> str:
    return f"{study.name}: {study.question}"


def has_published(study: Study) -> bool:
    return any(map(_published, study.rows)) or any(claim.published for claim in study.claims)


def answer(runs: Runs) -> str:
    study, values = runs.study, runs.results.values
    if missing := [label for label, seeds in values.items() if not seeds]:
        return f"No answer yet: there is no score for {len(missing)} of its {len(values)} settings."
    if study.answer:
        return study.answer(runs.results)
    if study.claims:
        return claims.sentence(study.claims[0], values, runs.scale, study.scale_of(study.claims[0]))
    best = max(values, key=lambda label: statistics.median(values[label]))
    return f"The highest score is {claims.median(values[best])}, for “{best}”."


def picture_path(study: Study, folder: Path) -> Path:
    return folder / (re.sub(r"\W", "_", study.name) + ".png")


def add_study(document: Document, runs: Runs, folder: Path) -> None:
    study = runs.study
    document.heading(title(study))
    document.paragraph(bold(answer(runs)))
    if study.claims:
        document.table([["verdict", "claim or question", "evidence"], *(_verdict(c, runs) for c in study.claims)])
    retest: list[str] = []
    if others := {study.scale_of(claim) for claim in study.claims if claim.published} - {"", runs.scale}:
        other = others.pop()
        retest = [
            f" To test its claims about the {other} model, run this study with ",
            Markup(f"`--scale {other}`"),
            ".",
        ]
    document.paragraph(bold("Source."), " ", *_source(study), *retest)
    document.paragraph(bold("Method."), f" {study.method} {_budgets(study, runs.scale)}")
    document.table(_scores(runs))
    picture = picture_path(study, folder)
    _draw(runs, picture)
    document.picture(f"{folder.name}/{picture.name}", f"The scores of the {study.name} study, with a dot for each seed")
    if study.table and len(table := study.table(runs.results)) > 1:
        document.table(table)
    failed = [(label, record) for label, seeds in runs.by_row.items() for record in seeds if "error" in record]
    if failed:
        document.bullets([f"Failed: {label}, seed {r['recipe']['seed']}: {r['error']}" for label, r in failed])


def _scores(runs: Runs) -> list[list[str]]:
    values = runs.results.values
    counts = {len(seeds) for seeds in values.values() if seeds}
    table = [["setting", f"ours, {_seeds(min(counts))}" if len(counts) == 1 else "ours", "published"]]
    for row in runs.study.rows:
        seeds = values[row.label]
        ours = claims.summary(seeds) + (f", {_seeds(len(seeds))}" if len(counts) > 1 else "") if seeds else "no score"
        table.append([row.label, ours, _published(row)])
    return table if any(line[2] for line in table[1:]) else [line[:2] for line in table]


def _seeds(count: int) -> str:
    return f"{count} seed{'s' * (count > 1)}"


def _published(row: Row) -> str:
    if row.published_words or not row.published:
        return row.published_words
    scale, median, low, high = row.published
    return f"{median:g}%{'' if low is None or high is None else f' ({low:g} to {high:g})'}, {scale} model"


def cited(source: Source) -> str:
    name, address = source
    return link(name, address) if address.startswith(("https://", "http://")) else f"the write-up “{name}”"


def _source(study: Study) -> list[str]:
    if not study.source:
        return [
            "The study names no source for its published results."
            if has_published(study)
            else "The question is our own."
        ]
    if has_published(study):
        return ["The published results are from ", cited(study.source), "."]
    return ["The question is from ", cited(study.source), ", which gives no number to compare with."]


def _verdict(claim: claims.Claim, runs: Runs) -> list[str]:
    theirs = runs.study.scale_of(claim)
    verdict, evidence = claims.judged(claim, runs.results.values)
    statement = claim.statement
    if claim.published:
        statement = f"Published{'' if theirs in ('', runs.scale) else f' for the {theirs} model'}: {statement}"
    words = bold(claims.verdict_words(claim, verdict, runs.scale, theirs))
    if verdict in (claims.AGREES, claims.DIFFERS):
        return [words, statement, evidence]
    settle = what_would_settle(claim, runs.results.values)
    return [words, statement, inline(f"{evidence} ", bold("To settle it:"), f" {settle}")]


def _draw(runs: Runs, path: Path) -> None:
    study = runs.study
    failures = {label: sum("error" in record for record in seeds) for label, seeds in runs.by_row.items()}
    heights = [1.0 + 0.27 * len(study.rows), *([3.1] if study.figure else [])]
    figure = new_figure(8.5, sum(heights))
    panels = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    figures.dots(panels[0], study.rows, runs.results.values, failures)
    if study.figure:
        study.figure(panels[1], runs.results)
    save_figure(figure, path, REPORT)


def _budgets(study: Study, scale: str) -> str:
    recipes = [study.recipe(row, scale, 0) for row in study.rows]
    models = dict.fromkeys(f"{r.layers} layer{'s' * (r.layers > 1)} of width {r.width}" for r in recipes)
    budgets = dict.fromkeys(
        f"{r.max_steps:,} steps of {r.batch_size} problems with {_optimizer(r.optimizer)}" for r in recipes
    )
    return f"Each model has {' or '.join(models)}, and trains for {', or '.join(budgets)}."


def _optimizer(name: str) -> str:
    return {"adamw": "AdamW", "muon": "Muon", "sgd": "SGD"}.get(name, name)
