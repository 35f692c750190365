"""The runs behind the marking guides' tables. In projects/: python -m for-teachers.experiments PROJECT"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

import tinyarith
from parity import checks as parity
from tinyarith.user_code import run_source

HERE = Path(__file__).resolve().parent
TEMPLATES = Path(tinyarith.__file__).parent / "tasks" / "own" / "starters"
SMALL = dict(width=32, generate=10_000, max_steps=600, eval_every=0)
Rows = Iterator[tuple[str, list[float]]]


def models(ops: Path | None = None, **settings: object) -> list[tinyarith.Model]:
    recipe = tinyarith.make_recipe(**settings)
    return [tinyarith.fit(replace(recipe, seed=seed), ops=ops, threads=1, progress=False) for seed in range(3)]


def percent_right(model: tinyarith.Model) -> float:
    score = model.evaluate(400).score
    return 100 * score.correct / score.total


def mean_log_z(model: tinyarith.Model) -> float:
    step = tinyarith.trace([problem.prompt for problem in model.held_out(50)], model)
    return (step.micro_batch.loss_weights * np.logaddexp.reduce(step.logits, -1)).sum()


def early_exit() -> Rows:
    without_last_block = dict.fromkeys(["blocks.1.attn.out", "blocks.1.mlp.down"], np.zeros_like)
    for name, loss in {"plain": {}, "both terms": {"loss": HERE / "early_exit_solution.py"}}.items():
        trained = models(task=TEMPLATES / "task.py", **SMALL, **loss)
        yield f"{name}: % right", [percent_right(model) for model in trained]
        yield f"{name}: % right with one block", [percent_right(x.with_hooks(without_last_block)) for x in trained]
        yield f"{name}: mean log Z", [mean_log_z(model) for model in trained]


def recurrence() -> Rows:
    for task, template in {"reverse": "task.py", "sort": "sorting.py"}.items():
        for name, ops in {"attention": None, "recurrence": HERE / "recurrence_solution.py"}.items():
            yield f"{task}, {name}: % right", [*map(percent_right, models(ops, task=TEMPLATES / template, **SMALL))]


def curriculum() -> Rows:
    source = (HERE / "parity_solution.py").read_text("utf-8")
    unordered = f"{source}\ndel STAGES\n"
    variants = {"curriculum": source, "no order": unordered, "fair coins only": unordered.replace("< 0.05", "< 0")}
    variants["no order, a quarter easy"] = unordered.replace("< 0.05", "< 0.25")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in variants.items():
            Path("variant.py").write_text(text, "utf-8")
            examples = run_source(name, text)["examples"](Random(0))
            unseen = parity.unseen_prompts({next(examples)[0] for _ in range(parity.RECIPE["generate"])}, seed=1)
            trained = models(task="variant.py", eval_every=0, **parity.RECIPE)
            yield f"{name}: % right", [100 * parity.accuracy(model, unseen) for model in trained]


if __name__ == "__main__":
    experiments = {"early_exit": early_exit, "recurrence": recurrence, "parity": curriculum}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=experiments)
    for title, by_seed in experiments[parser.parse_args().project]():
        print(f"{title:40}", *(f"{figure:6.1f}" for figure in by_seed), flush=True)
