import re
import shlex
import sys

import pytest

from tests.support import ROOT, run, run_program

PAGES = [ROOT / "README.md", ROOT / "checkpoints" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README = PAGES[0].read_text("utf-8")
SHORTENED = {
    "train": ["--max-steps=2", "--eval-every=0", "--final-exact-n=10"],
    "study": ["--results", ROOT / "results"],
}


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_commands_in_the_readme_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.txt").write_text(100 * "It was a dark night and the lamp was lit.\n\n", "utf-8")
    commands = [
        shlex.split(line, comments=True) for line in re.findall(r"(?:-m tinyarith\.|^tinyarith )(.*)", README, re.M)
    ]
    assert {words[0] for words in commands} >= {"train", "ask", "audit", "practice", "explore", "study"}
    for words in commands:
        if words[:2] == ["study", "run"]:
            words = ["study", "list", *words[2:]]  # the runs themselves take minutes
        ran = (run_program if sys.platform == "win32" else run)(*words, *SHORTENED.get(words[0], []))
        assert ran.status == (words[:2] == ["practice", "check"]), (words, ran.err)  # its exercises are not started


def test_the_answer_shown_in_the_readme_is_real():
    problem, shown = re.search(r'\$ python -m tinyarith.ask "(.*?)"\n(.*?)```', README, re.DOTALL).groups()
    assert run("ask", problem).out.strip() == shown.strip()


def test_the_example_of_the_api_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(python_in("api.md")[0], {})
    assert capsys.readouterr().out.startswith("17\nTrue\n") and (tmp_path / "mine.safetensors").exists()


def test_the_example_of_hooks_runs(capsys):
    exec(next(source for source in python_in("api.md") if "with_hooks" in source), {})
    assert capsys.readouterr().out.splitlines()[2].startswith("[8] ")


def test_the_example_of_a_study_is_one(tmp_path):
    (tmp_path / "heads.py").write_text(python_in("extending.md")[0], "utf-8")
    assert run("study", "list", tmp_path / "heads.py", "--json").json["studies"][0]["runs"] == 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_of_sampling_runs(capsys):
    exec(python_in("sampling-and-reward.md")[0], {})
    assert 0.4 < float(capsys.readouterr().out.splitlines()[-1]) <= 1
