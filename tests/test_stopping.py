"""Work either finishes, or saves and says that it did not: whatever happens to its output, and whoever stops it."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from tests.support import TINY, TINY_FLAGS, assert_refused, run
from tinyarith.__main__ import main
from tinyarith.jobs.display import TrainingProgress
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.util.stop_signals import STOP_SIGNALS

TRAIN = ["train", *TINY_FLAGS, "--run-name=run"]
STUDY = f"""
from tinyarith.lab.study import Row, Study
base = {{"small": {TINY | {"final_exact_n": 5}}}}
STUDY = Study("two", "?", [Row("short"), Row("endless", max_steps=10**9)], base)
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_nobody_reading(*words):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1) as pipe, redirect_stdout(pipe), redirect_stderr(pipe):
        return main(words)


def signal_at_step_3(monkeypatch, number):
    def on_step(self, step, report):
        for _ in range(2 if step == 3 else 0):  # a closing terminal and its shell each send one
            signal.raise_signal(number)

    monkeypatch.setattr(TrainingProgress, "on_step", on_step)


def test_training_finishes_with_nobody_reading():
    assert with_nobody_reading(*TRAIN) == 0
    assert load_checkpoint("runs/run").step == 6


def test_a_closed_pipe_hides_no_failure():
    assert with_nobody_reading("ask", "7/2") == 2


@pytest.mark.parametrize("number", [each for each in STOP_SIGNALS if each != signal.SIGINT])
def test_a_signal_saves_the_run(monkeypatch, number):
    signal_at_step_3(monkeypatch, number)
    before = signal.signal(number, signal.SIG_DFL)
    stopped = run(*TRAIN)
    assert signal.signal(number, before) == signal.SIG_DFL
    assert stopped.status == 130 and "--resume" in stopped.err
    assert load_checkpoint("runs/run").step == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
def test_under_nohup_a_run_outlives_its_terminal(monkeypatch):
    signal_at_step_3(monkeypatch, signal.SIGHUP)
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    status = run(*TRAIN).status
    signal.signal(signal.SIGHUP, before)
    assert (status, load_checkpoint("runs/run").step) == (0, 6)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to signal")
@pytest.mark.slow
def test_a_study_that_is_terminated_keeps_its_records_and_says_only_that():
    Path("two.py").write_text(STUDY)
    words = [sys.executable, "-m", "tinyarith.study", "run", "two.py", "--seeds=1", "--workers=1", "--device=cpu"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, start_new_session=True) as study:
        said = [study.stderr.readline(), study.stderr.readline()]
        os.killpg(study.pid, signal.SIGTERM)
        rest = study.stderr.readlines()  # this waits for every process that shares the pipe
    assert "short, seed 0: done" in said[1]
    assert len(rest) == 1 and rest[0].startswith("stopped after 1 of 2 runs"), "".join(rest)
    assert study.returncode == 130 and len(list(Path("runs/studies").rglob("*.json"))) == 1


def too_large(*_):
    raise OSError(errno.EFBIG, "File too large")


def test_a_failed_write_names_the_users_file(monkeypatch):
    monkeypatch.setattr(os, "fsync", too_large)
    monkeypatch.setattr(Path, "write_bytes", too_large)
    failed = run(*TRAIN)
    assert (failed.status, failed.err) == (2, f"error: File too large: {Path('runs/run')}\n")
    assert_refused(run("practice", "start", "mine"), f"File too large: mine{os.sep}")
    assert not list(Path().glob("*/*"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_results_that_find_no_room_are_an_error(capsys):
    with Path("/dev/full").open("w") as full, redirect_stdout(full):
        assert main(["examples", "1+1"]) == 2
    assert capsys.readouterr().err == "error: No space left on device: standard output\n"
