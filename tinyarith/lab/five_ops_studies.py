"""Five studies that the published five-operation run proposed. Nobody has published their results."""

from functools import partial

from tinyarith.data.operators import OPERATORS
from tinyarith.lab import answers, claims, figures, measures
from tinyarith.lab.measures import for_operator
from tinyarith.lab.study import FIVE_OPS, MUON, Results, Row, Source, Study, Table

SOURCE = Source(
    "Training a 10M-Parameter Transformer to Learn 3-Digit Arithmetic",
    "https://thibaultcastells.com/technical-blog/training-10m-transformer-3-digit-arithmetic/",
)
study = partial(Study, base=FIVE_OPS, source=SOURCE)
Beats = partial(claims.Beats, published=False)
BY_OPERATOR = [for_operator(op) for op in OPERATORS]
PUBLISHED_WEIGHTS = (0.05, 0.10, 0.20, 0.30, 0.35)
LONG_RUN = MUON | dict(max_steps=3000)


def by_operator(results: Results) -> Table:
    table = [["score by operation", *(f"a {op} b" for op in OPERATORS)]]
    for label in results.records:
        if all(seeds := [results.measured(label, measure) for measure in BY_OPERATOR]):
            table.append([label, *map(claims.summary, seeds)])
    return table


TRACES = study(
    "traces",
    "Which working teaches five operations best, on one budget?",
    [
        Row("carry", format="carry"),
        Row("worked"),
        Row("carry, long run", format="carry", small=LONG_RUN),
        Row("no carries, long run", format="carry-bare", small=LONG_RUN),
        Row("most significant first, long run", format="carry-msd", small=LONG_RUN),
        Row("worked, long run", small=LONG_RUN),
    ],
    claims=[
        Beats("Does writing out every step help in a short run?", "worked", "carry"),
        Beats("Does it help in a long one?", "worked, long run", "carry, long run"),
        Beats("Do the carry digits raise the overall score?", "carry, long run", "no carries, long run"),
        Beats("Does starting from the units help?", "carry, long run", "most significant first, long run"),
    ],
    method="A short run shows what is learned soonest, which need not be what is learned best. At the small scale a "
    "long run sees twice as many examples, and uses a Muon recipe that was tuned with all four formats. Even by its "
    "end, the formats with no partial products have not learned multiplication.",
    also_measure=BY_OPERATOR,
    table=by_operator,
    answer=answers.traces,
)

RANGE = study(
    "range",
    "Does a model trained on 0 to 99 learn anything of 100 to 999?",
    [Row("0 to 99", largest_operand=99), Row("100 to 999", measures.THREE_DIGITS, largest_operand=99)],
    claims=[claims.Within("Does it get even half of the larger problems right?", "100 to 999", 50, published=False)],
    method="The models use the worked format. They can get a few of the larger problems right by luck, because a // b "
    "is 0 or 1 for most such pairs.",
    answer=answers.beyond_range,
)

MODULO = study(
    "modulo",
    "Which remainders does a model get wrong?",
    [Row("carry", for_operator("%"), format="carry"), Row("worked", for_operator("%"))],
    claims=[Beats("Does long division help with remainders?", "worked", "carry")],
    method="The scores and their dots count held-out a % b problems of every kind. The lower plots and the last table "
    "count only those with a >= b, over all seeds together.",
    also_measure=[measures.MODULO_ERRORS],
    figure=figures.modulo_errors,
    table=figures.hardest_remainders,
    answer=answers.modulo,
)

SCALE = study(
    "scale",
    "What does size buy, under one format and one protocol?",
    [
        Row("1 layer, half the width", layers=1, small=LONG_RUN | {"width": 32}, large={"width": 128}),
        Row("half the width", small=LONG_RUN | {"width": 32}, large={"width": 128}),
        Row("half the width, deeper", small=LONG_RUN | dict(width=32, layers=3), large=dict(width=128, layers=9)),
        Row("the usual model", small=LONG_RUN),
        Row("half as deep again", small=LONG_RUN | {"layers": 3}, large={"layers": 9}),
    ],
    claims=[
        Beats("Does a second layer help?", "half the width", "1 layer, half the width"),
        Beats("Does width help?", "the usual model", "half the width"),
        Beats("Does still more depth help?", "half the width, deeper", "half the width"),
    ],
    method="The models use the worked format. Every size has the steps and the learning rate of the long run in "
    "“traces”, with no further tuning. The effect of depth is judged at half the width, because the usual model "
    "already leaves little room to improve.",
    answer=answers.scale,
)

SAMPLING = study(
    "sampling",
    "Does it pay to choose the training problems?",
    [
        Row("uniform"),
        Row("weighted by operator", op_probs=PUBLISHED_WEIGHTS),
        Row("weighted, with boundary cases", op_probs=PUBLISHED_WEIGHTS, edge_case_prob=0.25),
    ],
    claims=[
        Beats("Does favouring the hard operators help?", "weighted by operator", "uniform"),
        Beats("Do boundary cases help on top?", "weighted, with boundary cases", "weighted by operator"),
    ],
    method="The models use the worked format. The weighted rows draw + - * // and % with the published shares of 5, "
    "10, 20, 30 and 35%. The last row also takes a quarter of each batch from the boundary cases. The score counts "
    "the five operations equally.",
    also_measure=BY_OPERATOR,
    table=by_operator,
    answer=answers.sampling,
)

STUDIES = [TRACES, RANGE, MODULO, SCALE, SAMPLING]
