"""How a study is declared: rows of settings, what was published about them, and perhaps a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tinyarith.lab.claims import Claim, Values
from tinyarith.lab.measures import EXACT, Measure
from tinyarith.lab.own_ops import ops_settings
from tinyarith.lab.records import Record
from tinyarith.tasks.recipes import make_recipe
from tinyarith.training.recipe import Recipe

SCALES = ("small", "large")
Settings = dict[str, Any]
Table = list[list[str]]

MULTIPLY = {
    "small": dict(preset="multiply", positions="learned", pool=10_000),
    "large": dict(preset="multiply-large", positions="learned", pool=200_000),
}
_PLAIN = dict(preset="quick", op_probs=(1,) * 5, operands="uniform", replay_share=0.0, final_exact_n=2000)
FIVE_OPS = {
    "small": _PLAIN | dict(layers=2, batch_size=20, max_steps=3000, warmup_steps=100, eval_every=1000),
    "large": _PLAIN | dict(layers=6, width=256, batch_size=256, max_steps=30_000, learning_rate=1e-3),
}
# For the small runs that must reach their end. Under AdamW, many are still on a plateau when their steps run out.
MUON: Settings = dict(optimizer="muon", learning_rate=1.5e-2, beta1=0.85, weight_decay=0.2) | dict(
    batch_size=40, max_steps=2000, warmup_steps=50, eval_every=250, eval_samples=300
)


class Published(NamedTuple):
    """A published score in percent, with its range if that is known, and the scale of the model that got it."""

    scale: str
    median: float
    low: float | None = None
    high: float | None = None


class Source(NamedTuple):
    """The write-up that a study's published figures, or its question, come from."""

    title: str
    address: str = ""


class Row:
    """One line of a study's figure: a recipe, trained once for each seed, and one measure of each run."""

    def __init__(
        self,
        label: str,
        measure: Measure = EXACT,
        *,
        published: Published | None = None,
        published_words: str = "",  # for a published result that is not one number, or is for another task
        also_measure: Sequence[Measure] = (),  # as the study's, but of this row's runs alone
        small: Settings | None = None,
        large: Settings | None = None,
        **settings: Any,
    ) -> None:
        self.label, self.measure, self.published = label, measure, published
        self.published_words, self.also_measure = published_words, also_measure
        self.settings = {"small": settings | (small or {}), "large": settings | (large or {})}


class Results(NamedTuple):
    """What a study's own answer, figure and table are made from."""

    records: dict[str, list[Record]]  # by row label, one for each seed that has finished
    notes: Record  # what was measured without training
    values: Values = {}  # noqa: RUF012  # by row label, the score of each seed

    def measured(self, label: str, measure: Measure) -> list[Any]:
        return [r["measures"][measure.name] for r in self.records[label] if measure.name in r["measures"]]


@dataclass(frozen=True)
class Study:
    name: str
    question: str
    rows: Sequence[Row]
    base: dict[str, Settings] = field(default_factory=lambda: MULTIPLY)  # what the rows change, by scale
    method: str = ""
    claims: Sequence[Claim] = ()
    also_measure: Sequence[Measure] = ()  # of every run, for `figure` and `table`
    figure: Callable[[Any, Results], None] | None = None  # draws on a Matplotlib figure, below the dots
    table: Callable[[Results], Table] | None = None
    published_at: str = ""  # the scale of the published claims, but for those whose rows say otherwise
    source: Source | None = None
    answer: Callable[[Results], str] | None = None  # one sentence, once every row has a score; else the first claim's
    _recipes: dict[tuple[Row, str], Recipe] = field(default_factory=dict, init=False, repr=False, compare=False)

    def scale_of(self, claim: Claim) -> str:
        """The scale of the model that the claim was published for, or "" if that is not known."""
        scales = {row.published.scale for row in self.rows if row.published and row.label in claim.labels}
        return scales.pop() if len(scales) == 1 else self.published_at

    def recipe(self, row: Row, scale: str, seed: int) -> Recipe:
        if (row, scale) not in self._recipes:  # made once, since making one may read a task's file
            settings = {**self.base[scale], **row.settings[scale], "save_every": 0}
            own = ops_settings(settings.pop("ops", None))
            self._recipes[row, scale] = make_recipe(**settings, **own)
        return replace(self._recipes[row, scale], seed=seed)
