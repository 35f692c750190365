"""The page of findings and its CSV, made from the records alone."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

from tinyarith.errors import InputError
from tinyarith.lab import claims, section
from tinyarith.lab.answers import listed
from tinyarith.lab.catalogue import with_earlier
from tinyarith.lab.document import Document, Markup, anchor, bold, inline, link
from tinyarith.lab.records import Record, Records, key_of
from tinyarith.lab.runs import Runs, find_runs, scales_of
from tinyarith.lab.study import Row, Source, Study
from tinyarith.lab.terms import TERMS
from tinyarith.util.outputs import check_output, write_output

_COLUMNS = ["study", "scale", "row", "seed", "measure", "value", "published", "published_scale", "error", "record"]
_CSV_FILE = "results.csv"
_HOW_TO_READ = "How to read this page"


def write_report(studies: list[Study], scale: str, records: Records, page: Path, book: str | None = None) -> list[str]:
    """Figures and the CSV go into a folder named after the page. Returns the studies that have results.

    `book` is the address of the book, relative to the page, for a link back to it.
    """
    found = [runs for study in with_earlier(studies, scale, records) if (runs := find_runs(study, scale, records))]
    if not found:
        raise InputError(f"{records.folder} has no result at the {scale} scale: use `study run` or --results")
    folder, names = page.with_suffix(""), [runs.study.name for runs in found]
    for path in (page, folder / _CSV_FILE, *(section.picture_path(runs.study, folder) for runs in found)):
        if path.exists():
            check_output(path, section.REPORT)
    folder.mkdir(parents=True, exist_ok=True)

    document = Document("Findings")
    if book:
        document.paragraph(link("Back to the book", book))
    _add_summary(document, found)
    if waiting := [study.name for study in studies if study.name not in names]:
        document.paragraph(f"Not run: {', '.join(waiting)}.")
    _add_provenance(document, found, records)
    for runs in found:
        section.add_study(document, runs, folder)
    _add_how_to_read(document, found)
    text = document.as_markdown() if page.suffix == ".md" else document.as_html(page.parent)
    write_output(page, section.REPORT, text.encode())

    lines = [
        _csv_line(runs, row, r, records) for runs in found for row in runs.study.rows for r in runs.by_row[row.label]
    ]
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows([_COLUMNS, *lines])
    # It comes last, since a spreadsheet may have it open.
    write_output(folder / _CSV_FILE, section.REPORT, table.getvalue().encode("utf-8-sig"))
    return names


def _add_summary(document: Document, found: list[Runs]) -> None:
    document.paragraph(
        "This page reports what small transformers learn when they are trained from scratch. A score is the "
        "percentage of held-out problems answered exactly, as the median of several runs. The word “may” marks a "
        "difference that those runs are too few to confirm. ",
        link(_HOW_TO_READ, f"#{anchor(_HOW_TO_READ)}"),
        " explains the terms.",
    )
    if any(map(_tally, found)):
        document.paragraph(
            "Where a study's source makes claims, the table counts them. A claim is “seen” if our runs show the same, "
            "“not seen” if they show otherwise, and “open” if they are too few to tell. A claim about a model of "
            "another size is not refuted by being “not seen” in ours."
        )
    table = [["what we found", "study"]]
    by_source: dict[Source | None, list[str]] = {}
    for runs in found:
        name = link(runs.study.name, f"#{anchor(section.title(runs.study))}")
        table.append([section.answer(runs), inline(name, f": {runs.study.question}", _tally(runs))])
        by_source.setdefault(runs.study.source, []).append(runs.study.name)
    document.table(table)
    document.bullets(
        inline(f"The source of {listed(names)} is ", section.cited(source), ".")
        if source
        else f"No published source is named for {listed(names)}."
        for source, names in by_source.items()
    )


def _tally(runs: Runs) -> str:
    published = [claim for claim in runs.study.claims if claim.published]
    counts = Counter(claims.judged(claim, runs.results.values)[0] for claim in published)
    held, failed = counts[claims.AGREES], counts[claims.DIFFERS]
    kinds = {"seen": held, "not seen": failed, "open": len(published) - held - failed}
    tally = ", ".join(f"{count}\N{NO-BREAK SPACE}{kind}" for kind, count in kinds.items() if count)
    return tally and f" Published claims: {tally} in our runs."


def _add_provenance(document: Document, found: list[Runs], records: Records) -> None:
    runs = {key_of(r["recipe"]): r for each in found for seeds in each.by_row.values() for r in seeds}
    devices = " and ".join(sorted({record["device"] for record in runs.values() if "device" in record}))
    scale = found[0].scale
    other = "large" if scale == "small" else "small"
    other_run = any(find_runs(each.study, other, records) for each in found if other in scales_of(each.study))
    verdicts = [claims.judged(claim, each.results.values)[0] for each in found for claim in each.study.claims]
    left = sum(verdict in (claims.UNCLEAR, claims.NOT_RUN) for verdict in verdicts)
    if outdated := [each.study.name for each in found if each.outdated]:
        document.paragraph(bold(f"Today's code would not give the runs of {', '.join(outdated)}."), " Run them again.")
    document.paragraph(
        Markup("`tinyarith study report`"),
        f" wrote this page from {len(runs)} run{'s' * (len(runs) > 1)} at the {scale} scale",
        f", on {devices}. " if devices else ". ",
        "" if other_run else f"The {other} scale has not been run. ",
        f"The runs leave {left} of {len(verdicts)} verdicts open, and each says what would settle it." if left else "",
    )


def _add_how_to_read(document: Document, found: list[Runs]) -> None:
    document.heading(_HOW_TO_READ)
    points = {
        "Scores.": "Each setting is trained once for each random seed. A score such as 50% (40 to 70) gives the median "
        "and the range of the seeds, rounded down.",
        "Verdicts.": f"One setting beats another if its median is at least {100 * claims.SLIGHT:g} percentage points "
        "higher, and their seeds either do not overlap or pass a one-sided Mann-Whitney rank test at 5%. A win is "
        f"ruled out if all the seeds of both settings end within {100 * claims.SLIGHT:g} points of each other, or if "
        "the same test shows that the lead is smaller than that. Two settings tie if neither wins and their medians "
        f"are within {100 * claims.NEAR:g} points.",
        "Limits.": "The tests are not corrected for the number of comparisons, or for seeds that were added after the "
        "first ones left a question open. The rules above were chosen with the built-in studies' results in view. The "
        "number of seeds that would settle a question is a rough guide: it gives the test an 80% chance of passing, if "
        "new seeds score as the present ones do.",
    }
    if any(section.has_published(runs.study) and runs.study.source for runs in found):
        points["Published figures."] = (
            "The published small model has about 100,000 parameters and the large one 4.7 million. A result at one "
            "scale neither confirms nor refutes a claim about the other. The published scratchpad text, split and "
            "small-scale settings are unknown, so ours are our own choice. A write-up with no link is one whose author "
            "and address we do not know."
        )
    document.bullets(inline(bold(name), f" {text}") for name, text in points.items())
    said = " ".join(f"{section.title(s)} {s.method} {[row.label for row in s.rows]}" for s in (x.study for x in found))
    if terms := [[term, meaning] for term, meaning in TERMS.items() if re.search(rf"(?i)\b{term}\b", said)]:
        document.table([["term", "meaning"], *terms])


def _csv_line(runs: Runs, row: Row, record: Record, records: Records) -> list[Any]:
    published = [round(row.published.median / 100, 6), row.published.scale] if row.published else ["", ""]
    value = record["measures"].get(row.measure.name, "")
    cells = [runs.study.name, runs.scale, row.label, record["recipe"]["seed"], row.measure.name, value, *published]
    cells += [record.get("error", ""), records.path(key_of(record["recipe"])).relative_to(records.folder).as_posix()]
    # A spreadsheet would take these for formulas.
    return [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell for cell in cells]
