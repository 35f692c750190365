"""Five studies with the recipes that they had in earlier releases, so that a folder of those records still opens."""

from copy import copy
from dataclasses import replace
from functools import partial

from tinyarith.lab import answers
from tinyarith.lab.five_ops_studies import SCALE, TRACES, Beats
from tinyarith.lab.multiply_studies import DATA, POSITIONS, WIDTHS
from tinyarith.lab.study import MUON, Row, Study

METHOD = "These records are of this study's earlier recipe, which often stops before a run has learned."
_LONG_RUN = dict(batch_size=60, max_steps=6000)


def _without_muon(row: Row) -> Row:
    earlier, small = copy(row), row.settings["small"]
    if small.get("optimizer") == "muon":
        earlier.settings = row.settings | {"small": {name: small[name] for name in small.keys() - MUON.keys()}}
    return earlier


_TRACES = replace(
    TRACES,
    rows=[
        Row("carry", format="carry"),
        Row("carry, no carries", format="carry-bare"),
        Row("carry, most significant first", format="carry-msd"),
        Row("worked"),
        Row("carry, long run", format="carry", small=_LONG_RUN),
        Row("worked, long run", small=_LONG_RUN),
    ],
    claims=[
        *TRACES.claims[:2],
        Beats("Do the carry digits help?", "carry", "carry, no carries"),
        Beats("Does starting from the units help?", "carry", "carry, most significant first"),
    ],
)
_SCALE = replace(
    SCALE,
    rows=[_without_muon(row) for row in SCALE.rows if row.label != "half the width, deeper"],
    claims=[*SCALE.claims[:2], Beats("Does still more depth help?", "half as deep again", "the usual model")],
    answer=partial(answers.scale, shallow="the usual model", deep="half as deep again"),
)
_MULTIPLY = [replace(study, rows=list(map(_without_muon, study.rows))) for study in (POSITIONS, WIDTHS, DATA)]

# By the name of the study that each has become.
EARLIER: dict[str, Study] = {
    study.name: replace(study, name=f"{study.name}-v1", method=METHOD) for study in (*_MULTIPLY, _TRACES, _SCALE)
}
