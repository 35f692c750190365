"""Multiplication of n digits by m digits, with or without a scratchpad."""

from typing import Any

from tinyarith.tasks.multiply.format import MULTIPLY_FORMATS
from tinyarith.tasks.multiply.task import Multiply
from tinyarith.terms.loss_file import LossFile

TASK = Multiply
DEFAULTS = dict(format="partials", split="mirror", held_out_share=0.1)

_SHARED = dict(weight_decay=0.1, eval_samples=300, final_exact_n=2000)
PRESETS: dict[str, dict[str, Any]] = {
    "multiply": _SHARED
    | dict(layers=2, batch_size=32, max_steps=2500, learning_rate=8e-3, warmup_steps=100, eval_every=250),
    "reward": _SHARED
    | dict(layers=2, batch_size=128, group_size=8, max_steps=400, learning_rate=4e-4, warmup_steps=20)
    | dict(weight_decay=0.0, eval_every=50, save_every=100),
    "direct": _SHARED
    | dict(digits="4x4", format="reversed", loss="steps", width=96, heads=8, positions="learned", optimizer="muon")
    | dict(batch_size=96, max_steps=7000, learning_rate=5e-3, warmup_steps=100, beta1=0.95, weight_decay=0.05),
    "multiply-large": _SHARED
    | dict(layers=6, width=256, batch_size=256, max_steps=30_000, learning_rate=1e-3, eval_every=1000),
}
# The values of --loss that name no file. Each is one line that a user's own file could hold.
LOSSES = {
    name: LossFile(name, f"from tinyarith.tasks.multiply.probes import {function} as TERMS")
    for name, function in (("steps", "probes_for_steps"), ("running-sum", "probes_for_running_sum"))
}


def implied_by(settings: dict[str, Any]) -> bool:
    return "digits" in settings or str(settings.get("format")) in MULTIPLY_FORMATS
