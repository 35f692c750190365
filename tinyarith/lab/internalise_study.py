"""The study of how a model can be taught to multiply with no scratchpad."""

from pathlib import Path

from tinyarith.lab import figures, measures
from tinyarith.lab.claims import Beats, Within, median
from tinyarith.lab.study import Results, Row, Source, Study

_DIRECT = dict(preset="direct", digits="3x3", eval_samples=100)
BASE = {
    "small": _DIRECT | dict(max_steps=3500),
    "large": _DIRECT | dict(width=256, batch_size=256, max_steps=30_000, learning_rate=2e-3, eval_every=1000),
}
NONE, SUM, STEPS, REMOVAL = "no help", "a probe for the running sum", "a probe for each step", "a vanishing scratchpad"


def _answer(results: Results) -> str:
    none, running_sum, steps, removal = (median(results.values[label]) for label in (NONE, SUM, STEPS, REMOVAL))
    return (
        f"With no working written, {none} of 3x3 products are right with no help, {running_sum} with {SUM}, "
        f"{removal} after {REMOVAL}, and {steps} with {STEPS}."
    )


INTERNALISE = Study(
    "internalise",
    "What teaches a model to multiply with no scratchpad?",
    [
        Row(NONE, loss=""),
        Row(SUM, loss="running-sum", published_words="99% of 4x4, at width 768 (Bai et al.)"),
        Row(
            REMOVAL,
            loss="",
            format=str(Path(__file__).with_name("vanishing_scratchpad.py")),
            published_words="99% of 9x9, with 124 million parameters (Deng et al.)",
        ),
        Row(STEPS),
    ],
    base=BASE,
    claims=[
        Within("Do probes for each step get 99% right?", STEPS, 99, published=False),
        Beats("On this budget, does the probe for the running sum help?", SUM, NONE, published=False),
        Beats("Does the vanishing scratchpad help?", REMOVAL, NONE, published=False),
    ],
    method="The probe for the running sum is from Bai et al., who wrote the source. The vanishing scratchpad is from "
    "Deng et al. (arXiv 2405.14838). "
    "Every row has the same blocks, the same optimiser and the same number of steps and of fresh problems, and "
    "is scored on writing only the product, units first. The scratchpad is that of the running format. It is whole for "
    "the first 15% of the run and gone for the last 15%, and in between it loses one token at a time from the left. "
    "The optimiser is reset at each removal. Its longer text makes that row cost about twice as much time. The recipe "
    "was made for the probes for each step, and was not tuned for the other rows. Both papers train far larger models "
    "for far longer, so a low score here does not contradict them.",
    also_measure=[measures.DIGITS],
    figure=figures.digit_accuracy,
    source=Source("Why Can't Transformers Learn Multiplication?", "https://arxiv.org/abs/2510.00184"),
    answer=_answer,
)
