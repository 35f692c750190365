"""A model trained on a forward of a student's own never runs on ours without a word."""

import json
from dataclasses import replace

import pytest

import tinyarith
from tests.classroom import other_ways
from tests.classroom.helpers import MISTAKE, write
from tests.support import NEW_BLOCK, TINY_FLAGS, assert_refused, run, same_bits, tiny_recipe, untrained
from tinyarith.classroom.exercises import stubs
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.student_backend import StudentBackend
from tinyarith.user_code import run_source


def edited(topic, old="", new=""):
    source = stubs.solution(TOPICS[topic])
    assert old in source
    return source.replace(old, new)


RMS = edited("layer_norm", "x - x.mean(-1, keepdims=True)", "x")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("ops"), layer_norm=RMS)
    assert run("train", *TINY_FLAGS, "--ops", folder, "--runs-dir", folder, "--run-name=run").status == 0
    return folder, folder / "run"


@pytest.mark.parametrize(
    "words",
    [
        ["evaluate", "--samples=5", "--checkpoint"],
        ["ask", "1+1", "--checkpoint"],
        ["audit", "1+1", "--checkpoint"],
        ["explore", "--out=page.html", "--checkpoint"],
        ["train", *TINY_FLAGS, "--init-params"],
        ["train", "--resume"],
    ],
    ids=lambda words: words[0],
)
def test_each_command_refuses_it_without_its_ops_and_names_the_op(trained, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_refused(run(*words, trained[1]), "layer_norm")
    assert not list(tmp_path.iterdir())


def test_it_runs_with_its_own_ops_and_with_no_others(trained, tmp_path):
    folder, checkpoint = trained
    with pytest.raises(tinyarith.InputError, match="own layer_norm, which differs from ours"):
        tinyarith.load(checkpoint)
    model = tinyarith.load(checkpoint, ops=folder)
    assert tinyarith.trace("1+1", model).rows_of("final_norm")[0].file == str(folder / "layer_norm.py")
    for source in (edited("layer_norm"), RMS.replace("x_hat * gain + bias,", "x_hat * gain,")):
        with pytest.raises(tinyarith.InputError, match="differs from the one that --ops gives"):
            tinyarith.load(checkpoint, ops=write(tmp_path, layer_norm=source))


def test_fit_takes_ops_and_a_recipe_that_is_used_again_forgets_them(trained):
    folder, checkpoint = trained
    model = tinyarith.fit(tiny_recipe(), ops=folder, progress=False)
    assert same_bits(model.weights, tinyarith.load(checkpoint, ops=folder).weights)
    again = tinyarith.fit(model.recipe, device="cpu", progress=False).recipe
    assert (again.own_ops, again.changed_ops) == ((), None)


def test_a_forward_that_was_right_may_not_change_on_resuming(tmp_path):
    folder = write(tmp_path, layer_norm=edited("layer_norm"))
    assert run("train", *TINY_FLAGS, "--ops", folder, "--runs-dir", tmp_path, "--run-name=run").status == 0
    assert run("ask", "1+1", "--checkpoint", tmp_path / "run")[::2] == (0, "")
    resumed = run("train", "--resume", tmp_path / "run", "--ops", write(folder, layer_norm=RMS))
    assert resumed.status == 2 and "whose layer_norm computed what ours does" in resumed.err


@pytest.mark.parametrize("architecture", [{}, NEW_BLOCK], ids=["default", "new block"])
def test_right_answers_change_nothing_however_they_are_written(architecture):
    answers = {name: other_ways.answer(name) for topic in TOPICS.values() for name in topic.exercises}
    recipe = tiny_recipe(positions="learned+sinusoidal+rope+alibi", **architecture)
    assert StudentBackend(answers).changed_ops(recipe) == {}


@pytest.mark.parametrize(
    ("op", "source", "counts"),
    [
        ("layer_norm", edited("layer_norm", "EPS = 1e-6", "EPS = 1e-5"), True),
        ("attention", edited("attention", "distance >= 0", "(distance >= 0) & (distance < 20)"), True),
        ("gelu", edited("gelu", "return x * gate", "return (x * gate).clip(max=6)"), True),
        ("block", MISTAKE["block-no-residuals"].source(), True),
        ("cross_entropy", edited("cross_entropy", "loss = (", "loss = 2 * ("), False),
        ("swiglu", MISTAKE["swiglu-gates-with-sigmoid"].source(), False),
    ],
    ids=["epsilon", "a window longer than any exercise", "a clamp", "a block", "the loss", "an op that is not used"],
)
def test_what_counts_as_another_function(op, source, counts):
    backend = StudentBackend({f"{op}.forward": run_source("answer.py", source)["forward"]})
    assert list(backend.changed_ops(tiny_recipe())) == [op] * counts


def test_a_checkpoint_from_before_fingerprints_opens_with_a_warning(tmp_path):
    checkpoint = untrained()
    old = checkpoint._replace(recipe=replace(checkpoint.recipe, own_ops=("gelu.forward",)))
    old.save(tmp_path / "model.safetensors")
    asked = run("ask", "1+1", "--checkpoint", tmp_path, "--json")
    assert json.loads(asked.out)["total"] == 1 and "warning: this model was trained with your gelu.forward" in asked.err
