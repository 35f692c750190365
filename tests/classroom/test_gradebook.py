import csv
import io

import pytest

from tests.classroom.helpers import MISTAKE
from tests.support import run
from tinyarith.classroom.exercises import gradebook, stubs, submissions
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.exercises.topic import HALVES


def hand_in(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source, "utf-8")
    return folder


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def found_in(folder, names, topic="layer_norm"):
    found, strays = submissions.find(hand_in(folder, dict.fromkeys(names, "")), TOPICS[topic], HALVES)
    files = {each.student: each.file and each.file.relative_to(folder).as_posix() for each in found}
    return files, [path.name for path in strays]


def test_each_student_gets_a_row_whatever_the_others_did(tmp_path):
    files = {
        "a_1_gelu.py": "import numpy, os\nnumpy.tanh = None\nos._exit(3)",
        "=B1/work/gelu.py": stubs.solution(TOPICS["gelu"]),
        "gelu (1).py": MISTAKE["gelu-gate-as-constant"].source(),
        "Zoë_2_gelu.ipynb": "{}",
    }
    ran = run("practice", "mark", hand_in(tmp_path, files), "gelu", "--csv", tmp_path / "marks.csv", "--timeout=600")
    rows = rows_of((tmp_path / "marks.csv").read_bytes())
    assert [(row["student"], row["status"], row["passed"], row["mistake"]) for row in rows] == [
        ("'=B1", "passed", "2", ""),
        ("a_1", "error", "0", ""),
        ("gelu (1)", "wrong_value", "1", "gelu-gate-as-constant"),
        ("Zoë_2", "not_started", "0", ""),
    ]
    assert rows[3]["note"] == "not marked: Zoë_2_gelu.ipynb" and ran.status == 0 and "1 of 4 passed" in ran.out


@pytest.mark.slow
def test_an_answer_that_never_returns_costs_only_its_row(tmp_path):
    files = {"a/schedule.py": "import time\ndef learning_rate(*inputs): time.sleep(600)", "b/notes.txt": ""}
    students = run("practice", "mark", hand_in(tmp_path, files), "schedule", "--timeout=0.01", "--json").json[
        "students"
    ]
    assert [each["status"] for each in students] == ["timeout", "not_started"]


def test_a_flat_download_is_sorted_into_students(tmp_path):
    expected = {
        "alice_123": "alice_123_layer_norm.py",
        "bob_7": "bob_LATE_7_900_layer_norm-1.py",
        "Cy Rope": "Layer-Norm - Cy Rope.py",
        "dee": "dee_layer_norm (2).py",
        "eve": "eve.py",
        "fay_5": None,
        "layer_norm": "layer_norm.py",
        "layer_norm (1)": "layer_norm (1).py",
    }
    others = ["dee_layer_norm.py", "dee_layer_norm (1).py", "fay_5_gelu.py", "bob_LATE_7_901_gelu.py", "._eve.py"]
    names = [*filter(None, expected.values()), *others, "gus.zip", "__MACOSX/layer_norm.py"]
    assert found_in(tmp_path, names) == (expected, ["gus.zip"])


def test_a_name_that_holds_another_exercises_is_not_taken_for_it(tmp_path):
    names = ["block_1_attention.py", "ann_grid_attention.py", "attention_2_gelu.py"]
    expected = {"block_1": "block_1_attention.py", "ann": None, "attention_2": None}
    assert found_in(tmp_path, names, "attention") == (expected, [])


def test_a_students_file_is_found_anywhere_in_their_folder(tmp_path):
    expected = {"a": "a/layer_norm.py", "b b": "b b/x/my-ops/layer_norm (1).py", "c": "c/answer.py", "d": None}
    others = [
        "a/old/layer_norm.py",
        "c/gelu.py",
        "d/given/layer_norm.py",
        "d/hunt-0/layer_norm.py",
        "d/hunt-0/HUNT.txt",
    ]
    assert found_in(tmp_path, [*filter(None, expected.values()), *others]) == (expected, [])


@pytest.mark.parametrize("name", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t1", "007", "1e5", "3-4", "9" * 16])
def test_what_a_spreadsheet_would_change_stays_text(name):
    row = gradebook.StudentMark("gelu", name, "error", 0, 2, "", "", name, 'O\'Neil, "Zoë"\n', "20261234")
    (read,) = rows_of(gradebook.as_csv([row]))
    assert (read["student"], read["message"]) == (f"'{name}",) * 2
    assert (read["file"], read["note"]) == row[-2:]
