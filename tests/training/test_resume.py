import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import TINY_FLAGS, assert_refused, contents, run, same_bits
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.storage.run_folder import RunFolder
from tinyarith.training.trainer import Trainer

FLAGS = [*TINY_FLAGS, "--max-steps=40", "--save-every=13", "--run-name=run"]
# Ends the process with no clean-up, as a power cut would, at the given call of the given function.
KILLER = """
import os, pathlib, sys
from tinyarith import train
from tinyarith.optim import adamw
owner, name, calls = eval(sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3]) - 1))
real = getattr(owner, name)
def doomed(*arguments):
    result = real(*arguments)
    if next(calls, None) is None:
        os._exit(9)
    return result
setattr(owner, name, doomed)
train.main(sys.argv[4:])
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    assert run("train", *FLAGS, "--runs-dir", runs).status == 0
    return runs / "run"


def losses(folder):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [(row["step"], row["loss"]) for row in rows]


def assert_resumes(folder, step, unbroken):
    assert run("train", "--resume", folder, "--threads=1", "--json").json["resumed_from"] == step
    assert same_bits(load_checkpoint(folder).weights, load_checkpoint(unbroken).weights)
    assert losses(folder) == losses(unbroken)


def on_step(monkeypatch, wanted, action):
    real = Trainer.step

    def step(trainer, batch, number):
        if number == wanted:
            action(trainer)
        return real(trainer, batch, number)

    monkeypatch.setattr(Trainer, "step", step)


@pytest.mark.parametrize(
    ("moment", "step"),
    [
        pytest.param("adamw array_module 20", 0, id="before the first save"),
        pytest.param("adamw array_module 330", 26, id="in an update"),
        pytest.param("os fsync 6", 13, id="in a save"),
        pytest.param("pathlib.Path replace 10", 40, id="between the last two files"),
    ],
)
def test_a_killed_run_resumes_to_the_same_bits(tmp_path, unbroken, moment, step):
    killed = subprocess.run(
        [sys.executable, "-c", KILLER, *moment.split(), *FLAGS, "--runs-dir", tmp_path], capture_output=True
    )
    assert killed.returncode == 9, killed.stderr
    assert_resumes(tmp_path / "run", step, unbroken)


def test_ctrl_c_saves_and_prints_the_command(tmp_path, unbroken, monkeypatch):
    on_step(monkeypatch, 17, lambda trainer: signal.raise_signal(signal.SIGINT))
    stopped = run("train", *FLAGS, "--runs-dir", tmp_path)
    assert stopped.status == 130 and "python -m tinyarith.train --resume" in stopped.err
    assert_resumes(tmp_path / "run", 17, unbroken)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_keeps_the_last_checkpoint(tmp_path, unbroken, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    on_step(monkeypatch, 20, lambda trainer: monkeypatch.setattr(os, "fsync", refuse))
    failed = run("train", *FLAGS, "--runs-dir", tmp_path)
    monkeypatch.undo()
    assert failed.status == 2 and os.strerror(number) in failed.err and "keeps step 13" in failed.err
    assert not list(tmp_path.rglob("*.partial"))
    assert_resumes(tmp_path / "run", 13, unbroken)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, monkeypatch):
    on_step(monkeypatch, 20, lambda trainer: trainer.state.weights["head"].fill(float("nan")))
    failed = run("train", *FLAGS, "--runs-dir", tmp_path)
    assert failed.status == 1 and "the loss at step 20 is nan" in failed.err
    assert load_checkpoint(tmp_path / "run").step == 13


def test_two_runs_cannot_write_to_one_folder(unbroken):
    with closing(RunFolder(unbroken)):
        assert_refused(run("train", "--resume", unbroken), "in use by another run")


@pytest.mark.parametrize("flag", ["--width=32", "--seed=1", "--preset=exact", "--max-steps=41", "--run-name=other"])
def test_flags_that_contradict_a_resumed_run_change_nothing(unbroken, flag):
    before = contents(unbroken)
    assert_refused(run("train", "--resume", unbroken, flag), "contradicts the run being resumed")
    assert contents(unbroken) == before


def test_a_run_folder_is_never_overwritten(unbroken):
    before = contents(unbroken)
    assert_refused(run("train", *FLAGS, "--runs-dir", unbroken.parent), "already exists")
    fresh = [run("train", *TINY_FLAGS, "--runs-dir", unbroken.parent, "--json").json["checkpoint"] for _ in range(2)]
    assert [Path(path).parent.name for path in fresh] == ["quick-1", "quick-2"]
    assert contents(unbroken) == before


@pytest.mark.parametrize("optimizer", ["sgd", "muon"])
def test_another_optimizer_resumes_to_the_same_bits(tmp_path, monkeypatch, optimizer):
    flags = [*FLAGS, f"--optimizer={optimizer}", "--mlp=swiglu", "--kv-heads=1", "--tie-embeddings"]
    assert run("train", *flags, "--runs-dir", tmp_path / "whole").status == 0
    on_step(monkeypatch, 17, lambda trainer: signal.raise_signal(signal.SIGINT))
    assert run("train", *flags, "--runs-dir", tmp_path).status == 130
    assert_resumes(tmp_path / "run", 17, tmp_path / "whole" / "run")
