import json

import pytest

from tests.classroom.helpers import small_model
from tinyarith import audit, practice
from tinyarith.classroom import tracing
from tinyarith.classroom.auditing import checks
from tinyarith.classroom.exercises import hunt
from tinyarith.classroom.exercises.mistakes import MISTAKES
from tinyarith.training.backend import Backend

HUNTABLE = [mistake for mistake in MISTAKES if mistake.huntable]


def test_seeds_in_a_row_go_through_every_mistake():
    assert sorted(map(hunt.choose, range(len(HUNTABLE)))) == sorted(HUNTABLE)


@pytest.mark.parametrize("mistake", HUNTABLE, ids=lambda mistake: mistake.name)
def test_an_audit_leads_to_each_planted_mistake(mistake, tmp_path, monkeypatch):
    backend = hunt.plant(tmp_path, mistake)
    monkeypatch.setattr(tracing, "_backend", lambda folder: backend)
    step = tracing.trace("123*45", small_model(layers=1))
    if mistake.topic.name == "block":
        assert {finding.name for finding in step.check() if not finding.passed} == {checks.WHOLE_MODEL}
    else:
        off = [finding for finding in checks.compare(step, Backend()) if not finding.passed]
        assert {step.rows_of(finding.name)[0].op for finding in off} == {mistake.topic.name}


def test_a_hunt_shows_curves_and_keeps_its_secret_until_check(tmp_path, capsys):
    seed = next(seed for seed in range(99) if hunt.choose(seed).name == "loss-gradient-sign")
    assert practice.main(["hunt", str(tmp_path), "--seed", str(seed), "--max-steps", "10", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    sound, planted = document["sound_losses"], document["planted_losses"]
    assert sound[0] == planted[0] and sound[-1] < sound[0] < planted[-1]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "cross_entropy" not in (tmp_path / "HUNT.txt").read_text()

    assert audit.main(["123*45", "--checkpoint", str(tmp_path), "--ops", str(tmp_path)]) == 0
    assert not capsys.readouterr().err
    assert practice.main(["check", str(tmp_path), "--json"]) == 1
    failed = [each for each in json.loads(capsys.readouterr().out)["exercises"] if not each["passed"]]
    assert [each["mistake"] for each in failed] == ["loss-gradient-sign"]
