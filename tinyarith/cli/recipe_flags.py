"""A flag for every setting of a recipe."""

import argparse
from collections.abc import Callable, Collection
from typing import Any

from tinyarith.cli.runner import Arguments, Parser
from tinyarith.training.presets import PRESETS
from tinyarith.training.recipe import flag


def weights(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split(","))


Flags = dict[str, tuple[Callable[[str], Any], str]]

DATA: Flags = {
    "task": (str, "five-ops or multiply"),
    "format": (str, "worked, carry[-bare][-msd]; direct, reversed, partials, running; or your own FILE.py"),
    "held_out_share": (float, "the share of problems that the mirror and ordered splits hold out"),
    "op_probs": (weights, "five-ops: five weights for + - * // %%, as 0.05,0.10,0.20,0.30,0.35"),
    "operands": (str, "five-ops: uniform, or varied, which favours rare cases"),
    "largest_operand": (int, "five-ops: train on no operand above this"),
    "edge_case_prob": (float, "five-ops: the share of a batch drawn from the boundary cases"),
    "replay_share": (float, "five-ops: the share of a batch that replays hard problems"),
    "digits": (str, "multiply: 3x3, a list as 2x2,3x2, or a range as 1x1-3x3"),
    "scripts": (str, "multiply: ascii, odia, odia-bytes, or a weighted mix as ascii:6,odia:1"),
    "pool": (int, "multiply: train on this many distinct problems (0: fresh ones)"),
    "hold_out_digit": (int, "multiply: never train with this digit in the second operand"),
    "mirrored": (bool, "multiply: add b*a for every a*b"),
    "sub_skill": (str, "multiply: easier widths to spend some steps on, as 2x1"),
    "sub_skill_share": (float, "multiply: the share of steps for --sub-skill"),
}
SPLIT: Flags = {"split": (str, "mirror, ordered or reference")}
MODEL: Flags = {
    "seed": (int, "for the first weights and the batches, never for the split"),
    "layers": (int, "transformer blocks"),
    "width": (int, "numbers that stand for one token"),
    "heads": (int, "attention heads"),
    "positions": (str, "learned, sinusoidal, rope, alibi, none or place; join several with +"),
    "rope_base": (float, "the larger, the slower RoPE's slowest turn"),
    "init": (str, "fan-in or normal-0.02"),
}
TRAINING: Flags = {
    "batch_size": (int, "problems in a step"),
    "max_steps": (int, "steps in the run, the warmup among them"),
    "warmup_steps": (int, "steps over which the rate climbs from 0"),
    "learning_rate": (float, "the peak rate"),
    "floor_share": (float, "the last step's rate, as a share of the peak"),
    "beta1": (float, "AdamW's memory of the gradient"),
    "beta2": (float, "AdamW's memory of its square"),
    "epsilon": (float, "added to AdamW's divisor"),
    "weight_decay": (float, "decoupled from the gradient"),
    "decay_everything": (bool, "decay every tensor, not only the matrices"),
    "clip_norm": (float, "the longest gradient that is left as it is"),
    "target_accuracy": (float, "stop once every operation reaches this fraction at an evaluation"),
    "min_steps": (int, "do not stop for --target-accuracy before this step"),
    "eval_every": (int, "steps between evaluations (0: none)"),
    "eval_samples": (int, "held-out problems in each of them"),
    "final_exact_n": (int, "held-out problems in the final score (0: none)"),
    "save_every": (int, "steps between saves (0: only at the end)"),
}


def add_recipe_flags(parser: Parser, groups: dict[str, Flags]) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="the recipe that the other flags change")
    for title, flags in groups.items():
        group = parser.add_argument_group(title)
        for name, (kind, help) in flags.items():
            if kind is bool:
                group.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=help)
            else:
                group.add_argument(flag(name), type=kind, help=help, metavar={int: "N", float: "X"}.get(kind, "TEXT"))  # type: ignore[call-overload]


def given_settings(args: Arguments, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
