"""The flags with which `ask` and `evaluate` sample, and what they print about it."""

import sys
from collections.abc import Iterable
from typing import Any

from tinyarith.cli import options
from tinyarith.cli.recipe_flags import given_settings
from tinyarith.cli.runner import Arguments, Parser
from tinyarith.errors import InputError
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.model_pair import ModelPair
from tinyarith.evaluation.sampling import Sampling
from tinyarith.evaluation.tries import PassRates
from tinyarith.storage.checkpoint import PROVED, load_checkpoint
from tinyarith.util.settings import flag, settings_of

_SETTINGS = settings_of(Sampling)
_SWITCHES = [name for name in _SETTINGS if name != "seed"]  # any one of them turns sampling on


def add_sampling_flags(
    parser: Parser, title: str = "sampling (without these flags, decoding is greedy)", names: Iterable[str] = _SETTINGS
) -> None:
    group = parser.add_argument_group(title)
    for name in names:
        _, kind, help = _SETTINGS[name]
        group.add_argument(flag(name), type=kind.parse, help=help, metavar="N" if kind.parse is int else "X")


def check_sampling_flags(args: Arguments, draws_problems: bool, greedy_only: str = "") -> None:
    """`draws_problems` gives --seed a use of its own. `greedy_only` is a flag that rules sampling out."""
    Sampling(**given_settings(args, _SETTINGS))
    switches = list(given_settings(args, _SWITCHES))
    if switches and greedy_only and args.temperature != 0:
        raise InputError(f"{greedy_only} checks greedy decoding, so it cannot go with {flag(switches[0])}")
    if args.seed is not None and not (switches or draws_problems):
        raise InputError("--seed changes nothing here, since greedy decoding draws nothing: add --temperature 1")


def with_sampling_flags(model: Model, args: Arguments, announce: bool = True) -> Model:
    if not given_settings(args, _SWITCHES):
        return model
    model = model.with_sampling(**given_settings(args, _SETTINGS))
    if model.sampling and announce:
        print(model.sampling.description, file=sys.stderr)
    return model


def pass_rates_line(rates: PassRates) -> str:
    """Rounded down, as every score is."""
    return "  ".join(f"pass@{k} {int(rate * 10**4 + 1e-9) / 100:.2f}%" for k, rate in rates.by_k().items())


def models_from(args: Arguments, **defaults: Any) -> ModelPair:
    """The model that was named. If none was, the best one up to 999, and the proved one beyond."""
    first = with_sampling_flags(options.model_from(args, **defaults), args)

    def load_proved() -> Model:
        return with_sampling_flags(Model(load_checkpoint(PROVED), first.backend), args, announce=False)

    return ModelPair(first, None if args.checkpoint else load_proved)
