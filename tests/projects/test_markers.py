"""Each project's marker, on its solution, its starter, our examples and some wrong answers."""

import importlib
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, run

PROJECTS = ROOT / "projects"
NAMES = ("early_exit", "recurrence", "parity")
TRAINING = {"beats_chance", "learns_parity"}
EXIT_GRADIENTS = {"exit_stream_gradient", "exit_weight_gradients", "audit"}
# An edit to the solution, and the checks that must then fail. All the others must pass.
WRONG = {
    "early_exit": [
        ("(shares * by_token).sum(), by_token), {\"head\"", "by_token.mean(), by_token), {\"head\"",
         {"z_value", "z_gradient", "audit"}),
        ("self.strength * tau * (q - p)", "self.strength * tau**2 * (q - p)", EXIT_GRADIENTS),
        ("top = logits.max(-1, keepdims=True)", "top = 0", {"z_large_logits", "exit_large_logits"}),
        ("{self.at: dx,", "{'head': -dguess, self.at: dx,", {"exit_spares_teacher", "audit"}),
        ("(p * (log_p - log_q))", "(p * -log_q)", {"exit_value"}),
        ("x[:, -Q:], values", "x[:, :Q], values", {"exit_skips_prompt"}),
    ],
    "recurrence": [
        ("dy[:, t] + from_later", "dy[:, t]", {"scan_dvalues", "scan_dscores", "scan_dbias", "audit"}),
        ("dscores.sum((0, 1))", "dscores.mean((0, 1))", {"scan_dbias", "audit"}),
        ("0.5 + 0.5 * np.tanh(0.5 * (scores + bias))", "(e := np.exp(scores + bias)) / (1 + e)", {"scan_extremes"}),
        ("by_values + by_scores", "by_values", {"block_backward", "audit"}),
        ('settings["gate_bias"]', "-1.0", {"first_weights"}),
    ],
    "parity": [
        ("range(1, ones + 1, 2)", "range(0, ones + 1, 2)", {"chance_of_odd"}),
        (" not in trained:", ":", {"fair_prompts"}),
        ("prompt[place] ==", "prompt[place - 1] ==", {"right_answers"} | TRAINING),
        ("< 0.05", "< 0.5", {"mostly_balanced"} | TRAINING),
        ("return bisect_left", "return 3 - bisect_left", {"stages"}),
    ],
}  # fmt: skip


@pytest.fixture
def mark(monkeypatch):
    monkeypatch.syspath_prepend(PROJECTS)
    return importlib.import_module("mark")


def solution(project):
    return PROJECTS / "for-teachers" / f"{project}_solution.py"


def edited(project, folder, old, new):
    source = solution(project).read_text("utf-8")
    assert source.count(old) == 1
    (folder / "answer.py").write_text(source.replace(old, new), "utf-8")
    return folder / "answer.py"


def passed(mark, project, path, skipped=()):
    checks = [check for check in mark.checks_of(project) if check.__name__ not in skipped]
    return {check.__name__: not fault for check, fault in zip(checks, mark.faults(path, checks, 0, 600), strict=True)}


@pytest.mark.slow
@pytest.mark.parametrize("project", NAMES)
def test_the_solution_earns_full_marks(project, tmp_path):
    command = [sys.executable, PROJECTS / "mark.py", project, solution(project), "--timeout=600"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, ""), ran.stdout
    assert ran.stdout.splitlines()[0].endswith(": 20 of 20")


@pytest.mark.parametrize("project", NAMES)
def test_the_starter_earns_nothing(mark, project):
    assert set(mark.faults(PROJECTS / project / "starter.py", list(mark.checks_of(project)), 0, 600)) == {"not started"}


@pytest.mark.slow
def test_what_we_ship_is_no_answer(mark, tmp_path):
    assert run("practice", "start", tmp_path / "ours", "--solved", "block").status == 0
    shipped = [
        ("early_exit", ROOT / "examples" / "probes.py", set()),
        ("recurrence", ROOT / "examples" / "experts.py", set()),
        ("recurrence", tmp_path / "ours" / "block.py", set()),
        ("parity", ROOT / "examples" / "curriculum.py", {"repeatable"}),
    ]
    for project, path, earned in shipped:
        assert {name for name, holds in passed(mark, project, path).items() if holds} == earned


@pytest.mark.slow
@pytest.mark.parametrize(("project", "old", "new", "lost"), [(x, *wrong) for x in NAMES for wrong in WRONG[x]])
def test_a_wrong_answer_loses_only_its_own_marks(mark, project, old, new, lost, tmp_path):
    found = passed(mark, project, edited(project, tmp_path, old, new), skipped=TRAINING - lost)
    assert {name for name, holds in found.items() if not holds} == lost


@pytest.mark.slow
def test_a_curriculum_that_does_not_learn_loses_those_marks(mark, monkeypatch):
    recipe = importlib.import_module("parity.checks").RECIPE
    monkeypatch.setitem(recipe, "max_steps", 21)
    monkeypatch.setattr("parity.checks.TRIES", 1)
    found = passed(mark, "parity", solution("parity"))
    assert {name for name, holds in found.items() if not holds} == TRAINING


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("while True: pass", "still running"),
        ("raise SystemExit(0)", "SystemExit"),
        ("def", "SyntaxError"),
        pytest.param("import os; os._exit(0)", "it ended Python", marks=pytest.mark.slow),
    ],
)
def test_code_that_hangs_or_exits_is_marked(mark, line, fault, tmp_path):
    start = "def chance_of_odd(ones):\n"
    path, checks = edited("parity", tmp_path, start, f"{start}    {line}\n"), list(mark.checks_of("parity"))
    if "_exit" in line:
        found = mark.faults_in_worker(path, checks[:2], 0, 600)
        assert found == [fault, ""]
    else:
        assert fault in next(mark.faults(path, checks[:1], 0, 0.1 if "while" in line else 600))


@pytest.mark.parametrize("project", NAMES)
def test_the_brief_lists_the_marks_of_the_marker(mark, project):
    listed = re.findall(r"^\| `(\w+)` \| (\d) \|", (PROJECTS / project / "brief.md").read_text("utf-8"), re.M)
    assert listed == [(check.__name__, str(marks)) for check, marks in mark.checks_of(project).items()]


def test_links_lead_somewhere_and_none_leads_a_student_to_a_solution():
    """The book takes in whatever a page links to, and all that is in a folder that it links to."""
    secret = PROJECTS / "for-teachers"
    for page in [*PROJECTS.rglob("*.md"), *ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("lessons/*.md")]:
        for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
            target = (page.parent / link).resolve()
            assert target.exists() or PROJECTS not in page.parents, (page, link)
            assert page.parent == secret or not (target == PROJECTS or target.is_relative_to(secret)), (page, link)
