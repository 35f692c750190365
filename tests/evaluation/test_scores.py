import numpy as np
import pytest

import tinyarith
from tests.support import untrained
from tinyarith.backends.base import Backend
from tinyarith.evaluation.exhaustive import check_every_problem, draw_error_maps
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.scoring import Predictor, percent
from tinyarith.evaluation.verification import verified_answers
from tinyarith.storage.checkpoint import shipped_models
from tinyarith.tasks.five_ops import numbering

ROWS = np.arange(0, numbering.PROBLEM_COUNT, 9973)


def test_a_score_is_never_rounded_up():
    assert (percent(4_997_999, 4_998_000, 3), percent(7, 7), percent(2, 3)) == ("99.999%", "100.00%", "66.66%")


def test_the_shipped_models():
    names = "4x4-direct 4x4-learned 4x4-rope 5x5-running any-length carry exact grokking half-trained proved quick"
    assert shipped_models() == [*names.split(), "tiny"]


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_still_answers(name):
    fewest, most = (40, 70) if name == "half-trained" else (97, 100)
    assert fewest <= tinyarith.load(name).evaluate(100).score.correct <= most


@pytest.mark.parametrize("name", ["exact", "tiny"])
def test_the_check_of_every_problem_splits_its_count_and_finds_a_margin(name):
    model = tinyarith.load(name)
    report = check_every_problem(model, rows=ROWS)
    assert report.score.correct == len(ROWS) and not report.errors.any()
    assert report.held_out.total == model.task.is_held_out(numbering.problems_at(ROWS)).sum() > 0
    assert report.held_out.total + report.training_side.total == len(ROWS)
    assert 0 < report.smallest_margin < 30


def _slightly_spoiled():
    model = tinyarith.load("quick")
    model.weights["head"] += 0.12 * np.random.default_rng(0).standard_normal(model.weights["head"].shape, np.float32)
    return model


@pytest.mark.parametrize("make", [_slightly_spoiled, lambda: Model(untrained(format="carry"), Backend())])
def test_verifying_gives_what_decoding_does(make):
    model, told = make(), []
    problems = numbering.problems_at((ROWS[::20, None] + np.arange(14)).ravel())  # neighbours share their openings
    decoded, verified = model.predictor.answer(problems), verified_answers(model.predictor, problems, told.append)
    assert not decoded.right(problems).all() and sum(told) == len(problems)
    for part in ("tokens", "values", "readable"):
        assert np.array_equal(getattr(verified, part), getattr(decoded, part))
    np.testing.assert_allclose(verified.margins, decoded.margins, atol=1e-3)


def test_only_workings_that_depart_are_decoded(monkeypatch):
    model, asked = _slightly_spoiled(), []
    problems = numbering.problems_at((ROWS[::20, None] + np.arange(14)).ravel())
    written, texts = model.predictor.answer(problems).tokens, model.task.format.encode(problems)
    departs = ((written != texts.tokens[:, 8:]) & texts.in_loss[:, 8:]).any(1)
    decode = Predictor.answer
    monkeypatch.setattr(Predictor, "answer", lambda self, some, *rest: asked.append(some) or decode(self, some, *rest))
    check_every_problem(model, rows=numbering.rows_of(problems))
    assert 0 < departs.sum() < len(problems) and [list(some) for some in asked] == [list(problems[departs])]


def test_wrong_answers_are_listed_and_mapped(tmp_path):
    report = check_every_problem(Model(untrained(), Backend()), rows=ROWS)
    assert len(report.wrong) == report.errors.sum() == len(ROWS) - report.score.correct > 400
    assert all(miss.answer != miss.problem.answer for miss in report.wrong)
    draw_error_maps(report.errors[:, :50, :50], tmp_path / "errors.png")
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")
