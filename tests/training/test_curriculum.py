"""Stages of a run, in a user's format and in a user's task."""

import numpy as np
import pytest

from tests.support import ROOT, same_bits, tiny_recipe
from tinyarith.backends.base import Backend
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.errors import InputError
from tinyarith.tasks.recipes import with_task
from tinyarith.training import loop
from tinyarith.training.state import RunState, TrainState
from tinyarith.training.trainer import settings_at

EXAMPLE = ROOT / "examples" / "curriculum.py"
FORMAT = """
STAGES, RESET_OPTIMIZER = [0, 0.5], True
def working(a, op, b, stage): return "xyz" * (1 - stage) + str(a * b)
def read(op, written): return int(written)
"""


def staged(folder, source=FORMAT):
    (folder / "staged.py").write_text(source, "utf-8")
    return tiny_recipe(task="multiply", digits="1x1", format=folder / "staged.py")


def test_the_text_changes_on_time_and_the_model_is_asked_in_the_last(tmp_path):
    recipe = staged(tmp_path)
    texts = [
        recipe.data.format.tokenizer.decode(draw_batch(recipe, HardProblems(), step)[1].tokens[0])
        for step in range(1, 7)
    ]
    assert ["xyz" in text for text in texts] == [True] * 3 + [False] * 3
    assert recipe.data.format.working(recipe.data.read("7*8")) == "56$"
    assert staged(tmp_path, FORMAT.replace("0.5", "0.6")).format_fingerprint != recipe.format_fingerprint


def test_a_reset_is_a_new_optimiser_on_the_same_schedule_and_survives_resuming(tmp_path):
    recipe, backend = staged(tmp_path), Backend()
    state, after = RunState.fresh(recipe), {}
    while not state.finished:
        loop.train(state, backend, loop.Callbacks(should_stop=lambda: True))
        after[state.step] = state.train_state
    loop.train(whole := RunState.fresh(recipe), backend, loop.Callbacks())
    assert same_bits(whole.train_state.weights, after[6].weights)
    new = backend.trainer(recipe, TrainState.start(recipe, after[3].weights))
    new.step(draw_batch(recipe, HardProblems(), 4)[1], 4)
    assert same_bits(new.snapshot().weights, after[4].weights)
    assert [settings_at(recipe, step).step for step in range(1, 7)] == [1, 2, 3, 1, 2, 3]
    kept = staged(tmp_path, FORMAT.replace("True", "False"))
    assert settings_at(kept, 4) == settings_at(recipe, 4)._replace(step=4)


def test_a_task_takes_its_prompts_in_by_stages(tmp_path):
    recipe = tiny_recipe(task=EXAMPLE, generate=400, max_steps=20, batch_size=50)
    drawn = [draw_batch(recipe, HardProblems(), step)[0] for step in (2, 3, 5, 6)]
    assert [max(len(p.prompt[:6].rstrip("0")) for p in problems) for problems in drawn] == [2, 4, 4, 6]
    assert not np.any([recipe.data.is_held_out(problems) for problems in drawn])
    (tmp_path / "curriculum.py").write_text(EXAMPLE.read_text("utf-8").replace("> 4", "> 5"), "utf-8")
    with pytest.raises(InputError, match="does not give the examples"):
        with_task(recipe, tmp_path / "curriculum.py")


@pytest.mark.parametrize("stages", ["[]", "[0.1]", "[0, 500]", "[0, 0.5, 0.5]", "3", "[0, float('nan')]"])
def test_stages_that_make_no_sense_are_refused(tmp_path, stages):
    with pytest.raises(InputError, match="STAGES must list"):
        staged(tmp_path, FORMAT.replace("[0, 0.5]", stages))
