"""What an evaluation measures, and where it is shown."""

import json
import sys

import numpy as np
import pytest

import tinyarith
from tests.support import TINY_FLAGS, assert_refused, run, same_bits, tiny_recipe
from tinyarith.jobs import curves
from tinyarith.lab.analyses import exact_match

QUIET = dict(device="cpu", threads=1, progress=False)


@pytest.fixture(scope="module")
def memorised():
    recipe = tiny_recipe(modulus=7, batch_size=40, max_steps=120, eval_every=60, learning_rate=0.03, weight_decay=0.0)
    rows = []
    return tinyarith.fit(recipe, callback=rows.append, **QUIET), rows


def test_a_row_has_both_sides(memorised):
    model, (*_, row) = memorised
    monitor = model.task.first("monitor", 1000)
    assert row["train_accuracy"] == exact_match(model, model.task.training_side(1000)) > 0.9
    assert row["held_out_accuracy"] == exact_match(model, monitor) < 0.5
    assert row["held_out_loss"] == pytest.approx(tinyarith.trace([str(each) for each in monitor], model).loss, 1e-4)


def test_the_held_out_loss_spans_every_micro_batch():
    model = tinyarith.load("quick")
    problems = model.held_out(100)
    whole = model.predictor.teacher_forced(problems)[2]
    model.backend.micro_batch_tokens = 10**6
    assert whole == pytest.approx(model.predictor.teacher_forced(problems)[2], 1e-3) and whole > 0


def test_evaluating_changes_no_weight():
    found = [tinyarith.fit(tiny_recipe(eval_every=every, eval_samples=5), **QUIET).weights for every in (0, 2)]
    assert same_bits(*found)


def test_the_curves_draw_both_sides_and_older_rows(memorised, monkeypatch, tmp_path):
    figures, rows = [], memorised[1]
    monkeypatch.setattr(curves, "as_png", lambda figure: figures.append(figure) or b"")
    new = ("train_accuracy", "held_out_loss", "held_out_accuracy")
    for each in (rows, [{name: value for name, value in row.items() if name not in new} for row in rows]):
        curves.draw_curves(each, tmp_path / "curves.png")
    ends = [[{line.get_label(): line.get_ydata()[-1] for line in axes.lines} for axes in f.axes] for f in figures]
    last = rows[-1]
    assert ends[0][0] == {"training": last["loss"], "held out": last["held_out_loss"]}
    assert ends[0][1] == pytest.approx(
        {"training": 100 * last["train_accuracy"], "held out": 100 * last["held_out_accuracy"]}
    )
    assert [list(lines) for lines in ends[1]] == [["training"], ["held out"]]


def test_a_model_is_scored_on_the_operators_that_it_was_trained_on(tmp_path):
    flags = ["--op-probs=1,0,0,0,0", "--eval-every=6", "--eval-samples=9", "--final-exact-n=20", "--target-accuracy=1"]
    summary = run("train", *TINY_FLAGS, *flags, "--runs-dir", tmp_path, "--run-name=a", "--json").json
    row = json.loads((tmp_path / "a" / "metrics.jsonl").read_bytes().splitlines()[-1])
    report = run("evaluate", "--checkpoint", tmp_path / "a", "--samples=30", "--json").json
    totals = [{op: count["total"] for op, count in each["by_op"].items()} for each in (row, summary, report)]
    assert totals == [{"+": 9}, {"+": 20}, {"+": 30}]
    assert not np.any(tinyarith.load(tmp_path / "a").task.training_side(100).op)
    assert "trained on + on whole numbers" in run("ask", "2*3", "--checkpoint", tmp_path / "a").err


@pytest.mark.slow
def test_tensorboard_gets_the_rows(tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    flags = ["--eval-every=6", "--eval-samples=9", "--tensorboard", "--runs-dir", tmp_path, "--run-name=a"]
    assert run("train", *TINY_FLAGS, *flags).status == 0
    (path,) = (tmp_path / "a" / "tensorboard").iterdir()
    content, logged = path.read_bytes(), {}
    while content:  # each record is its length, a checksum, an event and a checksum
        end = 12 + int.from_bytes(content[:8], "little")
        event, content = events.Event.FromString(content[12:end]), content[end + 4 :]
        logged |= {(event.step, value.tag): value.simple_value for value in event.summary.value}
    row = json.loads((tmp_path / "a" / "metrics.jsonl").read_bytes().splitlines()[-1])
    for name in ("loss", "held_out_loss", "train_accuracy", "held_out_accuracy"):
        assert logged[6, name] == pytest.approx(row[name])
    assert (1, "loss") in logged and (6, "held_out_by_op/modulo") in logged


def test_without_its_library_tensorboard_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    assert_refused(run("train", "--tensorboard", "--runs-dir", tmp_path / "runs"), "tinyarith[tensorboard]")
    assert not (tmp_path / "runs").exists()
