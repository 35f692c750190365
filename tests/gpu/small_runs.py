"""Models small enough to train in emulation."""

import json
import re
from contextlib import closing

import pytest

from tinyarith import train
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.model.config import POSITION_SCHEMES
from tinyarith.tasks.recipes import make_recipe
from tinyarith.training.state import RunState
from tinyarith.training.trainer import StepReport

SMALL = dict(layers=2, width=16, heads=2, batch_size=4, warmup_steps=2, max_steps=6, eval_every=0, final_exact_n=0)

MODERN_BLOCK = dict(norm="rms", mlp="swiglu", kv_heads=1, tie_embeddings=True)
# Prompts and answers of several lengths, under every position scheme.
_RAGGED = dict(task="multiply", digits="1x1,2x2", format="partials")
MODELS = {scheme: _RAGGED | dict(positions=scheme) for scheme in POSITION_SCHEMES}
MODELS["modern"] = MODELS["rope"] | MODERN_BLOCK
_ANY_LENGTH = dict(task="any-length", sum_digits=3, product_digits=2, dividend_digits=2, divisor_digits=1)
MODELS |= {f"any-length-{scheme}": _ANY_LENGTH | dict(positions=scheme) for scheme in ("grid", "place+rope")}
MODELS["looped"] = MODELS["rope"] | dict(layers=1, loops=2, dropout=0.3)
MODELS["text"] = dict(task="modadd")
every_model = pytest.mark.parametrize("model", MODELS)


def small_recipe(**settings):
    return make_recipe(**SMALL | settings)


def model_recipe(model, **settings):
    return small_recipe(**MODELS[model] | settings)


def batch_at(recipe, step):
    return draw_batch(recipe, HardProblems(), step)[1]


def first_state(recipe):
    return RunState.fresh(recipe).train_state


def take_steps(trainer, count):
    """The reports, fetched only after the last step has been queued, and the tensors. Closes the trainer."""
    with closing(trainer):
        pending = [trainer.step(batch_at(trainer.recipe, step), step) for step in range(1, count + 1)]
        return [StepReport(each.loss, each.grad_norm, each.token_losses) for each in pending], trainer.snapshot()


def train_flags(runs, name="run", **settings):
    given = (SMALL | settings).items()
    flags = [f"--{setting.replace('_', '-')}" + ("" if value is True else f"={value}") for setting, value in given]
    return [*flags, "--runs-dir", str(runs), "--run-name", name]


def run_train(capsys, *flags):
    """The exit status, the JSON summary and the lines of warnings and errors."""
    status = train.main([*flags, "--json"])
    out, err = capsys.readouterr()
    return status, json.loads(out or "null"), re.findall(r"(?:warning|error): .*", err)
