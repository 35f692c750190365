"""Loss terms from a user's file: trained, resumed, logged and audited."""

import json
from contextlib import closing

import numpy as np
import pytest

import tinyarith
from tests.support import ROOT, TINY_FLAGS, assert_refused, run, same_bits, tiny_recipe
from tinyarith.backends.base import Backend
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.jobs import curves
from tinyarith.lab.records import key_of
from tinyarith.model.weights import shapes
from tinyarith.storage.resume_file import load_state
from tinyarith.storage.run_folder import RunFolder
from tinyarith.training.state import TrainState, first_weights

EXAMPLE = ROOT / "examples" / "probes.py"
NAMES = ["cross_entropy", "carry", "tokens_left", "small_stream"]
OWNED = {f"loss.{term}.{weight}" for term in ("carry", "tokens_left") for weight in ("weight", "bias")}
FLAGS = [*TINY_FLAGS, "--save-every=3", "--eval-every=6", "--eval-samples=4", "--run-name=run"]


def edited(folder, old, new):
    source = EXAMPLE.read_text("utf-8")
    assert old in source
    (folder / "mine.py").write_text(source.replace(old, new), "utf-8")
    return folder / "mine.py"


def after_steps(backend, recipe, tokens=64, steps=3):
    backend.micro_batch_tokens = tokens
    with closing(backend.trainer(recipe, TrainState.start(recipe))) as trainer:
        for step in range(1, steps + 1):
            if workers := getattr(trainer, "workers", None):
                assert all(pipe.poll(60) for pipe in workers.starting)
            report = trainer.step(draw_batch(recipe, HardProblems(), step)[1], step)
        assert not workers or workers.ready
        return report, trainer.snapshot().weights


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    assert run("train", *FLAGS, "--loss", EXAMPLE, "--runs-dir", runs).status == 0
    return runs / "run"


def test_the_example_is_short():
    assert len(EXAMPLE.read_text("utf-8").splitlines()) < 60


def test_a_terms_weights_come_from_the_seed_and_leave_the_models_alone():
    first, again, other = (TrainState.start(tiny_recipe(loss=EXAMPLE, seed=seed)).weights for seed in (0, 0, 1))
    assert same_bits(first, again) and (first["loss.carry.weight"] != other["loss.carry.weight"]).all()
    assert same_bits({name: first[name] for name in first.keys() - OWNED}, first_weights(tiny_recipe()))


def test_threads_and_worker_processes_change_no_bit():
    recipe = tiny_recipe(loss=EXAMPLE, batch_size=40, optimizer="muon")
    alone = after_steps(CpuBackend(1), recipe)[1]
    assert all((alone[name] != recipe.term_weights[name]).all() for name in OWNED)
    assert same_bits(alone, after_steps(CpuBackend(3), recipe)[1])
    assert same_bits(alone, after_steps(CpuBackend(2, processes=True), recipe)[1])


def test_the_losses_of_micro_batches_add_up():
    small, large = (after_steps(Backend(), tiny_recipe(loss=EXAMPLE, batch_size=40), n, 1)[0] for n in (64, 10**5))
    assert small.by_term == pytest.approx(large.by_term, rel=1e-5) and min(small.by_term.values()) > 0


def test_probes_learn_labels_in_the_prompt_and_a_detached_one_leaves_the_model_alone(tmp_path):
    probes = """
is_small = lambda problems, batch: np.where(np.arange(batch.tokens.shape[1]) == 2, batch.tokens < 4, np.nan)
TERMS = [Probe("a", STREAM, is_small, classes=2, detached=True), Probe("b", STREAM, is_small, detached=True)]
_ = ["""
    settings = dict(batch_size=20, max_steps=60, learning_rate=0.03, clip_norm=1e9)
    recipe = tiny_recipe(loss=edited(tmp_path, "TERMS = [", probes), **settings)
    (first, probed), (last, _) = (after_steps(Backend(), recipe, 1024, steps) for steps in (1, 60))
    assert last.by_term["a"] < first.by_term["a"] / 2 and last.by_term["b"] < first.by_term["b"] / 2
    plain = after_steps(Backend(), tiny_recipe(**settings), 1024, 1)[0]
    assert first.by_term["cross_entropy"] == pytest.approx(plain.loss) and "loss.a.weight" in probed
    with_probes, without = (tinyarith.trace("12+34", each).grads for each in (recipe, tiny_recipe()))
    assert same_bits({name: with_probes[name] for name in without}, without)


def test_the_model_answers_without_the_terms_and_holds_no_code_or_path(folder):
    model = tinyarith.load(folder)
    assert model.weights.keys() == shapes(model.config).keys() and model.recipe.loss == "probes.py"
    assert run("ask", "1+2", "--checkpoint", folder, "--json").out
    assert load_state(folder / "resume.safetensors").train_state.weights.keys() > OWNED
    for path in folder.glob("*.safetensors"):
        assert b"TERMS" not in path.read_bytes() and b"examples" not in path.read_bytes()


def test_a_run_resumes_to_the_same_bits_and_only_with_its_file(folder, tmp_path, monkeypatch):
    def save_and_fail(self, state, save=RunFolder.save):
        save(self, state)
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save", save_and_fail)
        assert run("train", *FLAGS, "--loss", EXAMPLE, "--runs-dir", tmp_path).status == 2
    resume = ["train", "--resume", tmp_path / "run", "--threads=1", "--json"]
    assert_refused(run(*resume), "pass --loss probes.py again")
    assert_refused(run(*resume, "--loss", edited(tmp_path, "0.01 *", "0.03 *")), "began with other code in probes.py")
    assert run(*resume, "--loss", edited(tmp_path, "", "")).json["resumed_from"] == 3
    resumed, unbroken = (load_state(each / "resume.safetensors").train_state for each in (tmp_path / "run", folder))
    assert same_bits(resumed.weights, unbroken.weights) and same_bits(resumed.moments["v"], unbroken.moments["v"])


def test_a_studys_key_depends_on_what_the_file_says(tmp_path):
    plain = tiny_recipe().settings()
    assert key_of(plain) == key_of({name: x for name, x in plain.items() if not name.startswith("loss")})
    keys = {key_of(tiny_recipe(loss=edited(tmp_path, "0.01 *", new)).settings()) for new in ("0.02 *", "0.03 *")}
    assert len(keys - {key_of(plain)}) == 2


def test_each_term_is_logged_and_drawn(folder, tmp_path, monkeypatch):
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert list(rows[-1]["loss_terms"]) == NAMES
    assert rows[-1]["loss"] == pytest.approx(sum(rows[-1]["loss_terms"].values()))
    figures = []
    monkeypatch.setattr(curves, "as_png", lambda figure: figures.append(figure) or b"")
    curves.draw_curves(rows, tmp_path / "curves.png")
    drawn = {line.get_label(): line.get_ydata()[-1] for line in figures[0].axes[1].lines}
    assert drawn == rows[-1]["loss_terms"] | {"their sum": rows[-1]["loss"]}


@pytest.mark.slow
def test_tensorboard_gets_each_term(tmp_path):
    pytest.importorskip("tensorboardX")
    assert run("train", *FLAGS, "--loss", EXAMPLE, "--tensorboard", "--runs-dir", tmp_path).status == 0
    (path,) = (tmp_path / "run" / "tensorboard").iterdir()
    assert all(f"loss_terms/{name}".encode() in path.read_bytes() for name in NAMES)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("TERMS =", "terms =", "must define TERMS"),
        ("blocks.0.mlp_sum", "blocks.7.mlp_sum", "no value 'blocks.7.mlp_sum'"),
        ("blocks.0.mlp_sum", "blocks.0.gelu", "a probe needs (B, T, width)"),
        ('"tokens_left"', '"carry"', "a name of its own"),
        ('"tokens_left"', '"a.b"', "letters, digits and _"),
        ("(STREAM,)", "STREAM", "needs `reads`"),
        ("{STREAM: dx}", "{'head': dx}", "gradient for head, which it neither reads nor owns"),
        ("{STREAM: dx}", "{STREAM: dx[0]}", "gradient of shape"),
        (", {STREAM: dx}", "", "must return Losses"),
        ("x = values[STREAM]", "x = 1 / 0", "small_stream.loss_and_gradients raised ZeroDivisionError"),
        ("tokens_left, detached", "tokens_left, classes=2, detached", "whole numbers from 0 to 1"),
    ],
)
def test_a_term_that_cannot_work_is_refused_before_a_folder_is_made(tmp_path, old, new, said):
    assert_refused(run("train", *FLAGS, "--loss", edited(tmp_path, old, new), "--runs-dir", tmp_path / "runs"), said)
    assert not (tmp_path / "runs").exists()


def test_labels_are_refused_where_a_run_writes_its_own_text(folder, tmp_path):
    reward = ["--init-params", folder, "--group-size=2", "--replay-share=0", "--runs-dir", tmp_path]
    assert_refused(run("train", *FLAGS, "--loss", EXAMPLE, *reward), "carry labels the text of a problem")


def test_the_audit_lists_opens_and_checks_each_term(folder, tmp_path):
    audit = ["audit", "17+34", "--checkpoint", folder]
    found = run(*audit, "--loss", EXAMPLE, "--check", "--json", "--html", tmp_path / "page.html").json
    assert list(found["loss_terms"]) == NAMES and found["loss"] == pytest.approx(sum(found["loss_terms"].values()))
    checked = {(each["name"], each["part"]) for each in found["check"]}
    assert {("loss.carry", "dweight"), ("loss.small_stream", "dblocks.0.mlp_sum")} < checked
    assert "dx = batch.loss_weights" in run(*audit, "--loss", EXAMPLE, "--op", "loss.small_stream").out
    without = run(*audit, "--json")
    assert list(without.json["loss_terms"]) == NAMES[:1] and "leaves out the loss terms of probes.py" in without.err


def test_the_check_finds_a_wrong_gradient(tmp_path):
    step = tinyarith.trace("17+34", tiny_recipe(), loss=edited(tmp_path, "* 0.02 * x", "* 0.021 * x"))
    assert [each.name for each in step.check() if not each.passed] == ["loss.small_stream"]


def test_the_proved_model_passes_its_check():
    step = tinyarith.trace("12+34", "proved")
    found = {(each.name, each.part): each.passed for each in step.check()}
    assert all(found.values()) and ("loss.sparse_attention", "dblocks.0.attn.probs") in found
    assert ("blocks.0.attn", "dbias") in found and "blocks.0.attn.mask" not in step.grads
    assert np.isclose(step["loss.sparse_attention"]["loss"], step.loss_terms["sparse_attention"])
