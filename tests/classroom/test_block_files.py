"""A block of one's own in one file, with its own weights, settings and ops."""

import numpy as np
import pytest

import tinyarith
from tests.support import ROOT, TINY, TINY_FLAGS, assert_refused, run, same_bits, tiny_recipe
from tinyarith.errors import InputError
from tinyarith.lab.records import key_of
from tinyarith.lab.runner import train_one
from tinyarith.lab.study import Row, Study
from tinyarith.training import loop

EXPERTS = ROOT / "examples" / "experts.py"
THREE = dict(block_settings="experts=3")


def edited(folder, old, new, name="mine.py"):
    source = EXPERTS.read_text("utf-8")
    assert old in source
    (folder / name).write_text(source.replace(old, new), "utf-8")
    return folder / name


def fit(ops=EXPERTS, **settings):
    return tinyarith.fit(tiny_recipe(**settings), ops=ops, progress=False, device="cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit(**THREE, optimizer="muon").save(path := tmp_path_factory.mktemp("experts") / "model.safetensors")
    return path


@pytest.mark.parametrize("name", ["probes", "experts", "curriculum"])
def test_each_example_is_short(name):
    assert len((ROOT / "examples" / f"{name}.py").read_text("utf-8").splitlines()) < 60


def test_its_weights_follow_its_settings_and_the_rest_start_as_ours(saved):
    weights = tinyarith.load(saved, ops=EXPERTS).weights
    assert weights["blocks.0.mlp.router"].shape == (16, 3) and weights["blocks.0.mlp.up"].shape == (16, 192)
    ours, theirs = (tinyarith.trace("1+2", tiny_recipe(), ops=ops).checkpoint.weights for ops in (None, EXPERTS))
    assert np.array_equal(ours["head"], theirs["head"])


def test_the_model_is_refused_without_the_same_code(saved, tmp_path):
    assert b"softmax" not in saved.read_bytes()
    assert run("ask", "1+2", "--checkpoint", saved, "--ops", EXPERTS).status == 0
    assert_refused(run("ask", "1+2", "--checkpoint", saved), "pass its folder or file with --ops")
    other = edited(tmp_path, "exp(scores - ", "exp(2 * scores - ")
    assert_refused(run("evaluate", "--checkpoint", saved, "--ops", other), "restore its file")
    assert_refused(run("ask", "1+2", "--checkpoint", "tiny", "--ops", EXPERTS), "has other weights")
    assert_refused(run("export", "--checkpoint", saved, "--out", tmp_path / "out"), "block")
    assert_refused(run("explore", "--checkpoint", saved, "--out", tmp_path / "page.html"), "block")


def test_an_audit_finds_a_wrong_backward_in_its_own_op(tmp_path):
    wrong = edited(tmp_path, "dscores = gates * (", "dscores = (")
    for path, expected in ((EXPERTS, set()), (wrong, {("blocks.0.route", "dscores")})):
        found = tinyarith.trace("1+2", tiny_recipe(), ops=path).check()
        assert {(each.name, each.part) for each in found if not each.passed and each.name != "whole model"} == expected
    assert not all(each.passed for each in found if each.name == "whole model")


def test_a_hook_and_a_loss_term_reach_its_own_op(saved, tmp_path):
    model, tokens = tinyarith.load(saved, ops=EXPERTS), np.array([[1, 2, 3]])
    silenced = model.with_hooks({"blocks.0.route": np.zeros_like}).logits(tokens)
    model.weights["blocks.0.mlp.down"] *= 0
    np.testing.assert_allclose(silenced, model.logits(tokens), atol=1e-6)
    (tmp_path / "term.py").write_text(
        "from tinyarith.terms.probe import Probe\n"
        "TERMS = [Probe('a', 'blocks.0.route', lambda problems, batch: problems.a / 999, width=128)]"
    )
    assert all(
        each.passed for each in tinyarith.trace("1+2", tiny_recipe(), ops=EXPERTS, loss=tmp_path / "term.py").check()
    )


@pytest.mark.slow
def test_it_is_random_only_in_training_and_resumes_to_the_same_bits(tmp_path, monkeypatch):
    whole = fit(save_every=3)
    assert not same_bits(whole.weights, fit(block_settings="noise=0").weights)
    assert np.array_equal(*(whole.logits([[1, 2, 3]]) for _ in range(2)))
    with monkeypatch.context() as patch:
        train = loop.train
        patch.setattr(
            loop,
            "train",
            lambda state, backend, c: train(
                state, backend, c._replace(should_stop=lambda: state.step > 0 or c.should_stop())
            ),
        )
        run("train", *TINY_FLAGS, "--ops", EXPERTS, "--save-every=3", "--runs-dir", tmp_path, "--run-name=run")
    assert tinyarith.load(tmp_path / "run", ops=EXPERTS).step == 4
    assert run("train", "--resume", tmp_path / "run", "--ops", EXPERTS).status == 0
    assert same_bits(whole.weights, tinyarith.load(tmp_path / "run", ops=EXPERTS).weights)


def test_a_study_compares_blocks():
    rows = [Row("ours"), Row("two", ops=EXPERTS), Row("three", ops=EXPERTS, **THREE)]
    study = Study("experts", "", rows, base={"small": TINY | dict(preset="multiply", digits="1x1", final_exact_n=2)})
    recipes = [study.recipe(row, "small", 0) for row in rows]
    assert len({key_of(recipe.settings()) for recipe in recipes}) == 3
    checkpoint, record = train_one(("", recipes[2]), "cpu")
    assert checkpoint.weights["blocks.0.mlp.router"].shape == (16, 3) and record["fingerprint"]


def test_a_file_named_after_an_op_replaces_that_op(tmp_path):
    relu = "def forward(x):\n    return x * (x > 0), x > 0\ndef backward(dy, saved):\n    return dy * saved\n"
    (tmp_path / "gelu.py").write_text(relu)
    assert list(fit(tmp_path / "gelu.py").recipe.changed_ops) == ["gelu"]


@pytest.mark.parametrize(
    ("old", "new", "settings", "cause"),
    [
        ("", "", dict(block_settings="expert=3"), "the SETTINGS of"),
        ("", "", dict(block_settings="experts=2.5"), "takes a value such as 2"),
        ("", "", dict(dropout=0.1), "never calls ops.dropout"),
        ("def backward(ops", "def back(ops", {}, "must define backward"),
        ('"mlp.up": up', '"mlp.up": 1.0', {}, "'mlp.up' needs a name like mlp.up, and at least one axis"),
        ("if ops.training:", "if True:", {}, "only for training"),
        ('name="route"', 'name="gelu"', {}, "a name that none of ours has"),
        ("dh), g\n", 'dh), g | {"mlp.router": g["mlp.router"][0]}\n', {}, "gradient of mlp.router has the shape"),
    ],
)
def test_faults_are_named(tmp_path, old, new, settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(edited(tmp_path, old, new), **settings)


def test_settings_need_a_block():
    with pytest.raises(InputError, match="needs --ops"):
        fit(None, **THREE)
