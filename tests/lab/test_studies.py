import base64
import csv
import html
import json
import os
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, TINY, assert_refused, run, run_process
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.jobs.run import begin
from tinyarith.jobs.run import run as train
from tinyarith.lab import answers, claims, executors, figures, measures, public_tokenizers, runner
from tinyarith.lab.catalogue import STUDIES, find_studies
from tinyarith.lab.contents import write_contents
from tinyarith.lab.document import Document, anchor, bold
from tinyarith.lab.earlier_studies import EARLIER
from tinyarith.lab.records import Records, key_of, run_name
from tinyarith.lab.report import write_report
from tinyarith.lab.settling import what_would_settle
from tinyarith.lab.study import Results
from tinyarith.storage.hugging_face import ready_to_encode
from tinyarith.util.pictures import new_figure

OWN_STUDY = f"""
from tinyarith.lab.measures import TOKENS
from tinyarith.lab.study import Row, Study

TINY = {TINY | dict(digits="2x2", pool=100, final_exact_n=20)}
MINE = Study("mine", "Is <b>this</b> text?", [Row("=SUM(1)", **TINY), Row("tokens", TOKENS, **TINY)])
BROKEN = Study("broken", "Does it diverge?", [Row("too fast", **TINY, learning_rate=1e30)])
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_STUDY)
    return [tmp_path / "mine.py", "--results", tmp_path / "results"]


def test_a_measure_of_one_row_is_not_asked_of_the_others(tmp_path):
    jobs = runner.plan([STUDIES["format"]], "small", 1, Records(tmp_path)).to_train
    with_steps = {job.recipe.format for job in jobs if measures.WRONG_STEPS.name in job.measures}
    assert with_steps == {"partials", "running"} and len(jobs) == 8


@pytest.mark.slow
def test_a_study_of_ones_own_runs_fails_in_part_resumes_and_is_reported(own, tmp_path):
    flags = [*own, "--seeds=2", "--device=cpu", "--workers=1", "--json"]
    first = run("study", "run", *flags)
    assert first.status == 1 and first.err.startswith("4 of 4 runs are left: about")  # two rows share their runs
    assert first.err.count("FAILED: DivergedError") == 2 and first.err.count("done") == 2
    listed = run("study", "list", *own, "--seeds=2", "--json").json["studies"]
    assert [(study["name"], study["left"]) for study in listed] == [("mine", 0), ("broken", 2)]

    assert run("study", "report", *own, "--out", tmp_path / "page.html").status == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;b&gt;this" in page and "Failed: too fast, seed 1" in page and (tmp_path / "page" / "mine.png").exists()
    rows = list(csv.DictReader((tmp_path / "page" / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [row["row"] for row in rows] == ["'=SUM(1)"] * 2 + ["tokens"] * 2 + ["too fast"] * 2

    (picture,) = set(re.findall(r'src="data:image/png;base64,([^"]+)" alt="The scores of the mine', page))
    assert base64.b64decode(picture) == (tmp_path / "page" / "mine.png").read_bytes()
    assert rows[0]["record"].startswith("mine/small_sum-1_seed-0_") and (own[2] / rows[0]["record"]).exists()
    assert "(mine/README.md)" in (own[2] / "README.md").read_text("utf-8")
    assert "[failed](small_too-fast_seed-1_" in (own[2] / "broken" / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    "text",
    ["<script>x</script>", "![a](b) [c](d) *e* `f` | &amp; \\", "1. one", "- two", "> three", "~~~", "# a_b #", "---"],
)
def test_a_users_text_stays_text_in_every_part_of_a_page(text, tmp_path):
    (tmp_path / "a (b).png").write_bytes(b"picture")
    document = Document("title")
    document.heading(text)
    document.paragraph(text)
    document.paragraph(bold(text))
    document.table([["header"], [text]])
    document.picture("a (b).png", text)
    page, shown = document.as_html(tmp_path), html.escape(text)
    assert f'<h2 id="{anchor(text)}">{shown}</h2>' in page
    assert all(f"<{tag}>{shown}</{tag}>" in page for tag in ("p", "strong", "td"))
    assert f'base64,{base64.b64encode(b"picture").decode()}" alt="{shown}"' in page


def changed_copy(folder, file, old, new):
    """A copy of the package with one edit, which a command that is run in `folder` uses."""
    shutil.copytree(ROOT / "tinyarith", folder / "tinyarith", ignore=shutil.ignore_patterns("__pycache__"))
    path = folder / "tinyarith" / file
    source = path.read_text("utf-8")
    assert old in source
    path.write_text(source.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with a study of two seeds that has been run."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "mine.py").write_text(OWN_STUDY.partition("BROKEN")[0])
    flags = ["--results", folder / "results", "--seeds=2", "--device=cpu", "--workers=1"]
    assert run("study", "run", folder / "mine.py", *flags).status == 0
    return folder


@pytest.mark.parametrize(
    ("file", "old", "new", "left"),
    [
        ("ops/layer_norm.py", "centred", "deviation", 0),
        ("optim/schedule.py", "(1 + math.cos(math.pi * progress)) / 2", "math.cos(math.pi * progress / 2) ** 2", 0),
        ("optim/schedule.py", "(1 + math.cos(math.pi * progress)) / 2", "(1 - progress)", 2),
        ("backends/cpu/ops/gelu.py", "work += 4 * SCALE", "work += 3 * SCALE", 2),
        ("model/decoding.py", "past += count", "past += count * (past == 0)", 2),
    ],
    ids=["a new name", "the same formula", "another schedule", "another gradient", "another decoder"],
)
def test_records_last_as_long_as_the_code_computes_the_same(file, old, new, left, finished, tmp_path):
    changed_copy(tmp_path, file, old, new)
    flags = [finished / "mine.py", "--results", finished / "results", "--seeds=2", "--json"]
    listed = run_process("study", "list", *flags, cwd=tmp_path)
    assert json.loads(listed.stdout)["studies"][0]["left"] == left, listed.stderr


def test_runs_of_other_code_are_replaced_and_never_compared_with_todays(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    own, records = [tmp_path / "mine.py", "--results", tmp_path / "results"], Records(tmp_path / "results")
    for key in records.all_keys():
        records.put(key, records.get(key) | {"fingerprint": [1.0], "measures": {"exact": 0.5, "tokens": 0.5, "x": 1}})

    def reported():
        assert run("study", "report", *own, "--out", tmp_path / "page.md").status == 0
        rows = csv.DictReader((tmp_path / "page" / "results.csv").read_text("utf-8-sig").splitlines())
        return {row["seed"] for row in rows}, "would not give the runs" in (tmp_path / "page.md").read_text("utf-8")

    assert reported() == ({"0", "1"}, True)
    ran = run("study", "run", *own, "--seeds=1", "--device=cpu", "--workers=1")
    assert ran.err.startswith("1 of 1 runs are left") and "50%" not in ran.out
    assert reported() == ({"0"}, False)
    assert sorted("x" in records.get(key)["measures"] for key in records.all_keys()) == [False, True]


def test_a_measure_whose_code_has_changed_is_taken_again(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    flags = [tmp_path / "mine.py", "--results", tmp_path / "results", "--seeds=2", "--device=cpu", "--json"]
    assert "changed" not in run("study", "run", *flags).err
    source = (tmp_path / "mine.py").read_text().replace("TOKENS, **", "TOKENS._replace(take=lambda model: 0.25), **")
    (tmp_path / "mine.py").write_text(source)
    document = run("study", "run", *flags).json
    assert (document["trained"], document["rows"][1]["values"]) == (0, [0.25, 0.25])


def test_a_record_with_no_fingerprint_stands_only_for_the_released_code(tmp_path):
    changed_copy(tmp_path, "optim/schedule.py", "math.pi * progress", "3 * progress")
    listed = run_process("study", "list", "leak", "--results", ROOT / "results", "--json", cwd=tmp_path)
    assert json.loads(listed.stdout)["studies"][0]["left"] == 12


def test_refusals(tmp_path):
    assert_refused(run("study", "run", "astrology"), "there is no study")
    assert_refused(run("study", "run", "size", "--seeds=0"), "--seeds must be")
    assert_refused(run("study", "report", "size", "--results", tmp_path), "has no result")


def test_a_key_follows_the_whole_recipe():
    study = STUDIES["size"]
    settings = study.recipe(study.rows[0], "small", 0).settings()
    assert len({key_of(settings | {name: "other"}) for name in settings} | {key_of(settings)}) == len(settings) + 1


@pytest.mark.slow
def test_every_small_run_has_its_committed_record():
    found = runner.plan(STUDIES.values(), "small", 3, Records(ROOT / "results"))
    assert len(STUDIES) == 16 and found.total > 100 and found.to_train == found.to_measure == []


@pytest.mark.slow
def test_the_findings_are_those_of_the_committed_records(tmp_path, monkeypatch):
    monkeypatch.setattr("tinyarith.lab.section.save_figure", lambda *arguments: None)
    write_report(list(STUDIES.values()), "small", Records(ROOT / "results"), tmp_path / "findings.md")
    assert (tmp_path / "findings.md").read_bytes() == (ROOT / "docs" / "findings.md").read_bytes()


def test_an_answer_says_which_runs_and_problems_its_figures_count():
    def record(**taken):
        return {"measures": taken}

    looks = {"columns": ["a1", "a0"], "weights": [[0.9, 0.1], [0.1, 0.9]]}
    said = answers.attention(Results({"rope": [record(attention=looks), record(), record()]}, {}))
    assert "in 1 of 1 runs" in said and "recorded in only 1 of the 3 runs" in said
    errors = record(**{measures.MODULO_ERRORS.name: {"divisor": {"1-9": [9, 10], "10-29": [6, 20]}}})
    said = answers.modulo(Results({"worked": [errors]}, {}, {"carry": [0.5, 0.5], "worked": [0.75, 0.75]}))
    assert "includes the problems with a < b" in said and "gets 50% wrong: from 30% for divisors of 10 to 29" in said


def test_a_figures_axis_says_what_each_row_counts():
    figures.dots(figure := new_figure(4, 2), STUDIES["size"].rows, {}, Counter())
    (axes,) = figure.axes
    marked = [label.get_text() for label in axes.get_yticklabels() if label.get_text().endswith("*")]
    assert (
        marked == ["3x3, single tokens*", "5x5, single tokens*"] and "* % of the answers' tokens" in axes.get_xlabel()
    )


@pytest.mark.slow
def test_the_lists_of_records_are_those_of_the_committed_records(tmp_path):
    shutil.copytree(ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("*.md", "weights", "gpu"))
    write_contents(list(STUDIES.values()), Records(tmp_path / "results"))
    pages = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.md")]
    assert len(pages) == len(STUDIES) + 1
    assert [page for page in pages if (tmp_path / page).read_bytes() != (ROOT / page).read_bytes()] == []


def test_a_readme_of_the_users_is_left_alone(tmp_path):
    shutil.copytree(ROOT / "results" / "leak", tmp_path / "leak")
    (tmp_path / "README.md").write_text("my notes")
    write_contents([STUDIES["leak"]], Records(tmp_path))
    assert (tmp_path / "README.md").read_text() == "my notes"


def test_a_record_is_rewritten_where_it_lies(tmp_path):
    records = Records(tmp_path)
    records.put("old", {"measures": {}})
    records.put("new", {"measures": {}}, run_name("CON", "small", "../1,000 problems?", 2))
    for key in ("old", "new"):
        records.put(key, {"measures": {"exact": 1}}, "another/name")
        assert records.get(key)["measures"] == {"exact": 1}
    found = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.json")}
    assert found == {"old.json", "con-0/small_1000-problems_seed-2_new.json"}


def test_a_version_1_record_is_found_and_read(tmp_path):
    shutil.copytree(ROOT / "tests" / "fixtures" / "version-1" / "results", tmp_path / "results")
    ran = run("study", "report", "leak", "--results", tmp_path / "results", "--out", tmp_path / "page.md", "--json")
    (row,) = csv.DictReader(Path(ran.json["csv"]).read_text("utf-8-sig").splitlines())
    assert row["row"] == "2x2, mirror split" and 0 < float(row["value"]) < 1


@pytest.mark.slow
def test_records_of_a_studys_earlier_recipe_are_reported(tmp_path):
    results = ROOT / "tests" / "fixtures" / "version-1" / "earlier-recipes"
    ran = run("study", "report", *EARLIER, "--results", results, "--out", tmp_path / "page.md", "--json")
    rows = list(csv.DictReader(Path(ran.json["csv"]).read_text("utf-8-sig").splitlines()))
    assert {row["record"] for row in rows} == {path.name for path in results.iterdir()}
    assert {row["study"] for row in rows} == {"positions-v1", "widths-v1", "data-v1", "traces-v1", "scale-v1"}


def test_the_large_scale_is_declared_and_takes_steps():
    recipes = [study.recipe(row, "large", 0) for study in STUDIES.values() for row in study.rows]
    assert {(recipe.max_steps, recipe.batch_size) for recipe in recipes} == {(30_000, 256)}
    recipe, backend = replace(recipes[0], max_steps=3, batch_size=4, eval_every=0, final_exact_n=0), CpuBackend(1)
    outcome = train(begin(recipe, backend), backend, progress=False)
    assert (
        outcome.to_json()["parameters"] // 10**5 == 47 and outcome.metrics[-1]["loss"] < outcome.metrics[0]["loss"] + 1
    )


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (claims.Beats("", "high", "low"), "Agrees"),
        (claims.Beats("", "low", "high"), "Differs"),
        (claims.Beats("", "high", "wide"), "Cannot tell"),
        (claims.Beats("", "a hair more", "half"), "Differs"),
        (claims.Beats("", "around half", "half"), "Cannot tell"),
        (claims.Beats("", "zero", "zero"), "Cannot tell"),
        (claims.Ties("", "high", "near"), "Agrees"),
        (claims.Ties("", "high", "wide"), "Cannot tell"),
        (claims.Ties("", "high", "low"), "Differs"),
        (claims.Ties("", "zero", "zero"), "Cannot tell"),
        (claims.Within("", "wide", low=50), "Cannot tell"),
        (claims.Within("", "low", low=50), "Differs"),
        (claims.Ties("", "a hair more", "half"), "Agrees"),
        (claims.All("", claims.each_beats(["high", "near"], ["low", "half"])), "Agrees"),
        (claims.All("", claims.each_beats(["high"], ["low", "wide"])), "Cannot tell"),
        (claims.All("", claims.all_tie(["high", "near", "wide", "low"])), "Differs"),
    ],
)
def test_verdicts(claim, verdict):
    values = {"high": [0.8, 0.9], "low": [0.1, 0.2], "wide": [0.1, 0.85], "near": [0.7, 0.85], "zero": [0, 0.01]}
    values |= {"half": [0.5, 0.501], "a hair more": [0.502, 0.51], "around half": [0.47, 0.55]}
    assert claims.sentence(claim, values).startswith(verdict)


def test_more_seeds_can_settle_what_three_leave_open():
    claim, few = claims.Beats("", "a", "b"), {"a": [0.6, 0.99, 0.99], "b": [0.73, 0.74, 0.75]}
    assert claim.judge(few)[0] == "Cannot tell" and what_would_settle(claim, few).startswith("about 38 seeds of each")
    assert claim.judge({label: seeds * 13 for label, seeds in few.items()})[0] == "Agrees"


def test_more_seeds_can_show_that_there_is_no_lead():
    claim, few = claims.Beats("", "a", "b"), {"a": [0.48, 0.5, 0.52], "b": [0.48, 0.5, 0.52]}
    assert claim.judge(few)[0] == "Cannot tell"
    assert what_would_settle(claim, few).startswith("about 14 seeds of each to rule out a lead, or a task")
    verdict, evidence = claim.judge({label: seeds * 4 for label, seeds in few.items()})
    assert verdict == "Differs" and "rule out a lead of 2 points" in evidence


def test_a_real_lead_is_seldom_ruled_out():
    claim, draws = claims.Beats("", "a", "b"), np.random.default_rng(0).normal(0.5, 0.01, (1000, 2, 5))
    verdicts = [claim.judge({"a": list(a + claims.SLIGHT), "b": list(b)})[0] for a, b in draws]
    assert verdicts.count("Differs") < 70  # about one in 20, when the lead is the least that counts


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ([0.8, 0.9], "raises it from 50% to 85%"),
        ([0.1, 0.2], "lowers it from 50% to 15%"),
        ([0.3, 0.9], "may raise it (50% to 60%)"),
        ([0.5, 0.52], "has no clear effect on it (50% to 51%)"),
        ([0.5, 0.5], "leaves it at 50%"),
    ],
)
def test_an_answer_says_no_more_than_the_seeds_do(after, said):
    assert answers.effect({"before": [0.4, 0.6], "after": after}, "it", "before", "after") == said


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ([0.46, 0.47, 0.505], "may lower it (50% to 47%)"),
        ([0.2, 0.495, 0.5], "has no clear effect on it (50% to 49.5%)"),
    ],
)
def test_a_gain_that_is_ruled_out_says_nothing_of_a_loss(after, said):
    values = {"before": [0.49, 0.5, 0.51], "after": after}
    assert claims.Beats("", "after", "before").judge(values)[0] == "Differs"
    assert answers.effect(values, "it", "before", "after") == said


def test_two_settings_that_end_level_are_not_said_to_differ():
    said = answers.effect({"before": [0.99, 0.99], "after": [0.995, 0.995]}, "it", "before", "after")
    assert said == "barely moves it (99% to 99.5%)"


def test_a_model_of_another_scale_refutes_nothing():
    claim, values = claims.Within("it is easy.", "low", low=50), {"low": [0.1, 0.2]}
    assert claims.sentence(claim, values, "small", "small").startswith("Differs")
    assert claims.sentence(claim, values, "small", "large").startswith("Not so for our small model")


def test_a_process_that_dies_fails_its_own_job_only():
    finished = dict(executors.in_processes(eval, ["__import__('os')._exit(1)", "6 * 7"], workers=1))
    assert finished.pop("6 * 7").result() == 42 and finished.popitem()[1].exception()


@pytest.mark.slow
def test_a_dask_cluster_survives_a_worker_killed_midway(own, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    records, marker = Records(tmp_path / "results"), tmp_path / "killed"

    def execute(work, jobs):
        def die_once(job):
            result = work(job)
            if not marker.exists():
                marker.touch()
                os._exit(1)
            return result

        return executors.on_cluster(die_once, jobs, client)

    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_port=0)
    with distributed.LocalCluster(**options) as cluster, executors.connect(cluster.scheduler_address) as client:
        found = runner.plan(find_studies([str(own[0])])[:1], "small", 3, records)
        done = list(runner.carry_out(found, records, "cpu", execute))
        assert marker.exists() and [sorted(record["measures"]) for _, record in done] == [["exact", "tokens"]] * 3
        ran = run("study", "run", *own, "--seeds=4", "--device=cpu", "--scheduler", cluster.scheduler_address)
        assert ran.err.startswith("5 of 8 runs are left") and ran.err.count(": done") == 1


def test_tokens_per_digit_of_a_tokenizer_that_knows_only_ascii():
    tokenizers = pytest.importorskip("tokenizers", reason="needs the tokenizers extra")
    vocabulary = {token: i for i, token in enumerate(["[UNK]", *"0123456789", *(f"##{digit}" for digit in range(10))])}
    tokenizer = ready_to_encode(tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]")))
    assert public_tokenizers.tokens_per_digit(tokenizer) == {"ascii": 1, "odia": 0.25, "unknown": 1}
