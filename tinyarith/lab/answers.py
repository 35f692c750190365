"""Each built-in study's answer, in brief. Every number, and every word that judges, comes from the records."""

import itertools
import re
import statistics
from collections.abc import Iterable

from tinyarith.lab import figures, measures
from tinyarith.lab.claims import (
    AGREES,
    DIFFERS,
    FLOOR,
    NEAR,
    SLIGHT,
    Beats,
    Values,
    gap,
    judged,
    learned,
    median,
    percent,
)
from tinyarith.lab.figures import SOLVED
from tinyarith.lab.study import Results
from tinyarith.model.config import POSITION_SCHEMES

_NAMES = {"rope": "RoPE", "alibi": "ALiBi", "none": "no positions"}


def effect(values: Values, what: str, before: str, after: str) -> str:
    """A phrase such as "raises 3x3 from 1% to 99%". It says "may" if the seeds leave the direction unclear."""
    old, new = values[before], values[after]
    rises, _ = judged(Beats("", after, before), values)
    falls, _ = judged(Beats("", before, after), values)
    if AGREES in (rises, falls):
        return f"{'raises' if rises == AGREES else 'lowers'} {what} from {median(old)} to {median(new)}"
    if median(old) == median(new):
        return f"leaves {what} at {median(old)}"
    if gap(old, new) < SLIGHT:
        settled = rises == falls == DIFFERS or not learned(old + new)
        return f"{'barely moves' if settled else 'has no clear effect on'} {what} ({median(old)} to {median(new)})"
    direction = "raise" if statistics.median(new) > statistics.median(old) else "lower"
    return f"may {direction} {what} ({median(old)} to {median(new)})"


def listed(words: Iterable[str], nothing: str = "") -> str:
    *most, last = list(words) or [nothing]
    return f"{', '.join(most)} and {last}" if most else last


def size(results: Results) -> str:
    two, three, four, five = (median(results.values[f"{n}x{n}"]) for n in range(2, 6))
    return f"A model gets {two} of 2x2 products right, {three} of 3x3, {four} of 4x4 and {five} of 5x5."


def format(results: Results) -> str:
    partials = effect(results.values, "3x3", "3x3 direct", "3x3 partials")
    running = effect(results.values, "5x5", "5x5 partials", "5x5 running")
    return f"Writing out the partial products {partials}, and keeping a running total {running}."


def positions(results: Results) -> str:
    worked, direct = _medians(results.values, "partials, {}"), _medians(results.values, "direct, {}").values()
    solved = {name: score for name, score in worked.items() if score >= SOLVED}
    scores = [f"{percent(min(solved.values()))} or more with {listed(solved)}"] if solved else []
    rest = sorted(worked.keys() - solved, key=lambda name: (-worked[name], name))
    scores += [f"{percent(worked[name])} with {name}" for name in rest]
    return (
        f"With a scratchpad, the scheme {_matters(results.values, 'partials, {}')}. A model scores "
        f"{'; '.join(scores)}. For direct answers, the scheme {_matters(results.values, 'direct, {}')}: every score "
        f"is between {percent(min(direct))} and {percent(max(direct))}."
    )


def widths(results: Results) -> str:
    trained, wider = _medians(results.values, "{}, trained widths"), _medians(results.values, "{}, 4x4")
    worst, best = min(trained, key=trained.__getitem__), max(trained, key=trained.__getitem__)
    reach = max(wider.values())
    return (
        f"On the widths that it was trained on, a model gets from {percent(trained[worst])} right (with {worst}) to "
        f"{percent(trained[best])} (with {best}); one digit wider, "
        f"{f'the best scheme gets {percent(reach)}' if reach else 'every scheme gets 0%'}."
    )


def shift(results: Results) -> str:
    before = {name: score for name, score in _medians(results.values, "{}, as trained").items() if score >= FLOOR}
    if not before:
        return "No model learned the task, so there is nothing to disturb."

    def halved(probe: str) -> str:
        after = _medians(results.values, "{}, " + probe)
        spared = [name for name in before if after[name] >= before[name] / 2]
        if len(spared) <= 1 and len(before) == len(after):
            return f"every scheme but {spared[0]}" if spared else "every scheme"
        return listed((name for name in before if name not in spared), "no scheme")

    return (
        f"Numbering the positions from 1 costs over half of the score for {halved('shifted by 1')}, and one extra "
        f"token in front does so for {halved('one extra token')}."
    )


def attention(results: Results) -> str:
    maps = [found for label in results.records for found in results.measured(label, measures.ATTENTION)]
    if not maps:
        return "No run has its attention measured yet."

    def looks_at_own_end(found: dict, end: int) -> bool:
        """`end` is 0 for the leading digits, and -1 for the units."""
        weights = zip(found["weights"][end], found["columns"], strict=True)
        digits = [(weight, column) for weight, column in weights if re.fullmatch(r"[ab]\d+", column)]
        return max(digits)[1][1:] == digits[end][1][1:]

    units, leading = (sum(looks_at_own_end(found, end) for found in maps) for end in (-1, 0))
    runs = sum(map(len, results.records.values()))
    return (
        f"The answer's first digit looks most at an operand's first digit in {leading} of {len(maps)} runs, and its "
        f"last digit at a units digit in {units} of {len(maps)}."
        + f" Attention was recorded in only {len(maps)} of the {runs} runs that were scored."
        * (len(maps) < runs)
    )


def leak(results: Results) -> str:
    change = effect(results.values, "the 2x2 score", "2x2, mirror split", "2x2, ordered split")
    return f"Letting a model train on b*a when a*b is held out {change}."


def script(results: Results) -> str:
    values = results.values
    odia = effect(values, "the score", "learned, ascii", "learned, odia")
    verdicts = {
        s: judged(Beats("", f"{s}, ascii", f"{s}, odia-bytes"), values)[0] for s in ("learned", "none", "place")
    }
    hurt = sum(verdict == AGREES for verdict in verdicts.values())
    transfer = effect(values, "the Odia score", "1,000 Odia alone", "1,000 Odia + 6,000 ASCII, on Odia")
    return (
        f"Changing to Odia digits {odia}, spelling them as bytes clearly hurts {hurt or 'none'} of {len(verdicts)} "
        f"position schemes, and adding ASCII problems {transfer}."
    )


def data(results: Results) -> str:
    few, usual, many = (f"3x3, {count:,} problems" for count in (1000, 10_000, 100_000))
    return (
        f"Going from 1,000 problems to 10,000 {effect(results.values, '3x3', few, usual)}, going on to 100,000 "
        f"{effect(results.values, 'it', usual, many)}, and problems with a digit never seen in b get "
        f"{median(results.values['7 unseen, b has one'])}."
    )


def traces(results: Results) -> str:
    short = effect(results.values, "the score", "carry", "worked")
    long = effect(results.values, "it", "carry, long run", "worked, long run")
    return (
        f"Writing out every step, in place of the published carry format, {short} in a short run, and {long} in a "
        "long one."
    )


def beyond_range(results: Results) -> str:
    inside, outside = median(results.values["0 to 99"]), median(results.values["100 to 999"])
    return f"A model gets {inside} right from 0 to 99, where it was trained, and {outside} from 100 to 999."


def modulo(results: Results) -> str:
    wrong = figures.percent_wrong(results, "worked").get("divisor")
    change = f"Long division {effect(results.values, 'the score on a % b', 'carry', 'worked')}."
    if not wrong:
        return change
    worst, best = max(wrong, key=wrong.__getitem__), min(wrong, key=wrong.__getitem__)
    spread = (
        f"from {wrong[best]:.0f}% for divisors of {best.replace('-', ' to ')} up to {wrong[worst]:.0f}% for divisors "
        f"of {worst.replace('-', ' to ')}"
    )
    return (
        f"{change} That score includes the problems with a < b, whose answer is simply a. Of the others, long division "
        f"gets {figures.overall_percent_wrong(results, 'worked'):.0f}% wrong: "
        f"{'about as many for divisors of every size' if wrong[worst] - wrong[best] < 100 * SLIGHT else spread}."
    )


def scale(results: Results, shallow: str = "half the width", deep: str = "half the width, deeper") -> str:
    values, narrow, usual = results.values, "half the width", "the usual model"
    return (
        f"Going from one layer to the usual depth {effect(values, 'the score', '1 layer, half the width', narrow)}, "
        f"half as much depth again {effect(values, 'it', shallow, deep)}, and doubling the width "
        f"{effect(values, 'it', narrow, usual)}."
    )


def sampling(results: Results) -> str:
    weights = effect(results.values, "the score", "uniform", "weighted by operator")
    boundary = effect(results.values, "it", "weighted by operator", "weighted, with boundary cases")
    return f"Drawing the hard operators more often {weights}, and adding boundary cases {boundary}."


def length(results: Results) -> str:
    suffix = ", 10 digits"
    twice = {label.removesuffix(suffix): seeds for label, seeds in results.values.items() if label.endswith(suffix)}
    passing = [_NAMES.get(name, name) for name, seeds in twice.items() if statistics.median(seeds) >= SOLVED]
    crowding = effect(results.values, "grid's score", "grid, 1,000 digits", "grid with crowding, 1,000 digits")
    only = "only " if 0 < len(passing) < len(twice) else ""
    return (
        f"At twice the trained length, {percent(SOLVED)} is reached by {only}"
        f"{listed(passing, 'no scheme')}; at 1,000 digits, crowding {crowding}."
    )


def _medians(values: Values, pattern: str) -> dict[str, float]:
    return {_NAMES.get(s, s): statistics.median(values[pattern.format(s)]) for s in POSITION_SCHEMES}


def _matters(values: Values, pattern: str) -> str:
    """Whether the scheme matters. One of the 15 pairs may well differ by chance, so only a wide gap counts."""
    pairs = itertools.permutations([pattern.format(scheme) for scheme in POSITION_SCHEMES], 2)
    ranked = any(judged(Beats("", a, b), values)[0] == AGREES and gap(values[a], values[b]) > NEAR for a, b in pairs)
    return "matters" if ranked else "has no clear effect"
