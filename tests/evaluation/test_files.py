import contextlib
import gc
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinyarith
from tests.support import assert_refused, run, untrained
from tinyarith.backends.base import Backend
from tinyarith.errors import InputError
from tinyarith.evaluation import file_score
from tinyarith.evaluation.model import Model
from tinyarith.problem_files.worksheets import entries

MEANT = ["31+4", "7-250", "999*20", "88%9"]
QUESTIONS = ["31 plus 4", "7 minus 250", "999 times 20", "88 mod 9"]
ANSWERS = [35, -243, 19980, 7]
PAIRS = list(zip(QUESTIONS, ANSWERS, strict=True))
LAYOUTS = {
    "plain.txt": "31+4=35\n7-250=-243\n999*20=19980\n88%9=7\n",
    "typed.txt": "# Homework\n\n1. 31 + 4 = 35\n2. 7 − 250 = −243 \n\n3) 999 × 20 = 19,980\n4. 88 MOD 9 =7",
    "unanswered.txt": "31+4\n7-250=\n999x20 = ?\n88%9\n",
    "pasted.txt": "31+4\t35\n7-250\t-243\n999*20\t19980\n88%9\t7\n",
    "sheet.csv": 'Problem,Answer,Notes\n31+4,35,"easy,\nreally"\n7-250,-243,\n999*20,"19,980",\n88%9,7.0,\n,,\n',
    "european.CSV": "sep=;\nAnswer;Question\n35;31+4\n-243;7-250\n19980,00;999*20\n7;88%9\n",
    "columns.csv": ",a,op,b,result\n0,31,+,4,35\n1,7,'-,250,-243\n2,999.0,*,20,19980\n3,88,%,9,7\n",
    "bare.tsv": "31\t+\t4\t35\n7\t-\t250\t-243\n999\t*\t20\t19980\n88\t%\t9\t7\n",
    "completions.jsonl": "".join(
        json.dumps({"context": f"\n\nQ: What is {q}?\n\nA:", "completion": f" {a}"}) + "\n" for q, a in PAIRS
    ),
    "list.jsonl": json.dumps([{"question": q, "answer": a} for q, a in PAIRS], indent=1),
    "accounts.csv": "a,op,b,answer\n3.1E+01,+,4.000e+00,35\n7,-,250,(243)\n999,*,20,1.998000e+04\n88,%,9,7\n",
    "task.json": json.dumps(
        {"name": "sums", "examples": [{"input": f"What is {q}?", "target": [str(a)]} for q, a in PAIRS]}, indent=2
    ),
}
SAVED = {"unix": ("utf-8", "\n"), "windows": ("utf-8-sig", "\r\n"), "old mac": ("utf-8", "\r")}


@pytest.mark.parametrize(("encoding", "newline"), SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_problems(tmp_path, name, encoding, newline):
    path = tmp_path / name
    path.write_text(LAYOUTS[name], encoding, newline=newline)
    assert [str(entry.content.problem) for entry in entries(path)] == MEANT
    report = run("evaluate", "--file", path, "--device=cpu", "--json").json
    assert (report["correct"], report["total"], report["skipped"], report["mislabelled"]) == (4, 4, [], [])


def test_awkward_lines_are_listed_with_their_reasons(tmp_path):
    held_out = next(iter(tinyarith.load().held_out(1)))
    lines = ["2+2=5", "7/2", "1000+1", "5%0", "-4*2", "12.5+3", "1+2+3", "{broken", "", "02+2=4", str(held_out)]
    (tmp_path / "set.txt").write_text("\n".join(lines))
    report = run("evaluate", "--file", tmp_path / "set.txt", "--checkpoint=exact", "--device=cpu", "--json").json
    assert [report[key] for key in ("correct", "total", "repeats", "training_side")] == [3, 3, 1, 2]
    assert report["mislabelled"] == [{"line": 1, "reason": "the answer '5' is wrong: 2+2 is 4"}]
    causes = ["write //", "out of range", "by zero", "negative", "decimal", "more than one", "not valid JSON"]
    for line, (cause, skipped) in enumerate(zip(causes, report["skipped"], strict=True), 2):
        assert skipped["line"] == line and cause in skipped["reason"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"hello\nworld\n", "2 skipped, as line 1"),
        ("1+2=3\n".encode("utf-16"), 'save it as "UTF-8"'),
        ("2×3\n".encode("cp1252"), 'save it as "UTF-8"'),
        (b"\x89PNG\0\0", "not UTF-8 text"),
        (b"1" * 6_100_001, "limit of 6,100,000 characters"),
    ],
    ids=["empty", "prose", "utf-16", "cp1252", "binary", "long line"],
)
def test_a_file_that_cannot_be_scored_says_why(tmp_path, content, cause):
    (tmp_path / "set.txt").write_bytes(content)
    assert_refused(run("evaluate", "--file", tmp_path / "set.txt", "--device=cpu"), cause)


def test_the_columns_are_named_and_can_be_chosen(tmp_path):
    (tmp_path / "set.csv").write_text("No,Sum,Pupil,Key\n1,12+5,18,17\n2,61*80,4880,4880\n")
    words = ["evaluate", "--file", tmp_path / "set.csv", "--device=cpu"]
    assert run(*words).out.startswith("took problems from Sum, and answers from Key\n")
    report = run(*words, "--problem-column=2", "--answer-column=pupil", "--json").json
    assert report["columns"] == [{"problem": "Sum", "answer": "Pupil"}]
    assert [each["line"] for each in report["mislabelled"]] == [2]
    assert_refused(run(*words, "--answer-column=Teacher"), "it has No, Sum, Pupil, Key")
    assert_refused(run("evaluate", "--answer-column=Key"), "go with --file")


def test_a_folder_a_missing_file_and_a_huge_file(tmp_path):
    assert_refused(run("evaluate", "--file", tmp_path, "--device=cpu"), "is a folder")
    assert_refused(run("evaluate", "--file", tmp_path / "set.json", "--device=cpu"), "there is no file")
    with (tmp_path / "set.json").open("wb") as file:
        file.truncate(50_000_001)
    assert_refused(run("evaluate", "--file", tmp_path / "set.json", "--device=cpu"), "limit of 50 MB")


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tinyarith.evaluation.model.CHUNK", 100)
    monkeypatch.setattr("tinyarith.evaluation.report.LISTED", 10)
    model = Model(untrained(width=4), Backend())

    def peak(count):
        (tmp_path / "set.txt").write_text("".join(f"{i % 1000}+{i // 1000}\n" for i in range(count)))
        gc.collect()  # which empties Python's free lists, so that each run pays alike for filling them
        tracemalloc.start()
        assert file_score.score_file(model, tmp_path / "set.txt").score.total == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)  # fills the caches
    assert -peak(3000) + peak(6000) < 30 * 3000  # bytes: holding a problem would take more than 30


@given(
    suffix=st.sampled_from([".txt", ".csv", ".jsonl", ".json"]),
    parts=st.lists(st.sampled_from([*'{}[]",;:\t\n+1 ', '"problem"', '"examples"', "a,op,b", "1+2", "null"])),
)
def test_any_file_raises_only_our_error(tmp_path, suffix, parts):
    path = tmp_path / f"set{suffix}"
    path.write_text("".join(parts))
    with contextlib.suppress(InputError):
        assert all(entry.line >= 1 and entry.content for entry in entries(path))
