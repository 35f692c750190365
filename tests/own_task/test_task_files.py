"""Reading a user's task: every way of saving the same examples gives the same task, and a fault gets one line."""

import json
import re

import numpy as np
import openpyxl
import pytest

from tests.support import ROOT, TINY_FLAGS, assert_refused, run, tiny_recipe, untrained
from tinyarith.examples import TEMPLATES
from tinyarith.problem_files import records
from tinyarith.problem_files.reading import Reading
from tinyarith.tasks.own import task_file

EXAMPLES = {"007": ("1.50",), 'say "a, b"': ("é;ü",), "12": ("-3",)}
JSONL = "".join(json.dumps({"prompt": prompt, "completion": each[0]}) + "\n" for prompt, each in EXAMPLES.items())
LIST = json.dumps([json.loads(line) for line in JSONL.splitlines()], indent=1)
CSV = 'prompt,completion\n007,1.50\n"say ""a, b""",é;ü\n12,-3\n'
SAVED = {
    "plain.jsonl": JSONL,
    "windows.JSONL": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "numbers.jsonl": JSONL.replace('"1.50"', "1.50").replace('"12"', "12").replace('"-3"', "-3"),
    "keys.jsonl": JSONL.replace('{"prompt"', '{"id": [1], "Input"').replace("completion", "OUTPUT"),
    "twice.jsonl": "".join(reversed(JSONL.splitlines(True))) + JSONL,
    "plain.csv": CSV,
    "macos.csv": CSV.replace("é", "e\u0301"),
    "macos.jsonl": JSONL.replace("\\u00e9", "e\u0301"),
    "excel.csv": "\ufeffsep=,\r\nMy examples\r\n" + CSV.replace("\n", ",,\r\n,,,\r\n"),
    "semicolons.csv": 'id; Completion ;PROMPT\n1;1.50;007\n2;"é;ü";say "a, b"\n3; -3; 12',
    "tabs.tsv": 'question\tanswer\n007\t1.50\nsay "a, b"\té;ü\n12\t-3\n',
    "excel.tsv": 'source\ttarget\n007\t1.50\n"say ""a, b"""\té;ü\n12\t-3\n',
    "no-header.csv": CSV.partition("\n")[2],
    "no-header.txt": '007\t1.50\nsay "a, b"\té;ü\n12\t-3',
    "one-heading.csv": CSV.replace("prompt,completion", "word,answer"),
    "list.json": LIST,
    "wrapped.json": '{"version": 1, "data": ' + LIST + "}",
    "rows.json": json.dumps([[prompt, each[0]] for prompt, each in EXAMPLES.items()]),
    "chat.jsonl": re.sub(
        r'{"prompt": (.*), "completion": (.*)}',
        r'{"messages": [{"role": "user", "content": \1}, {"role": "assistant", "content": \2}]}',
        JSONL,
    ),
    "sharegpt.json": re.sub(
        r'"prompt": (.*),\s*"completion": (.*)',
        r'"id": 1, "conversations": [{"from": "human", "value": \1}, {"from": "gpt", "value": \2}]',
        LIST,
    ),
    "markers.txt": "".join(f"IN: {prompt} OUT: {each[0]}\n" for prompt, each in EXAMPLES.items()),
    "two-lines.txt": "".join(f"Q: {prompt}\nA: {each[0]}\n\n" for prompt, each in EXAMPLES.items()),
}


def task_in(folder, name, text, **settings):
    (folder / name).write_bytes(text.encode())
    return tiny_recipe(task=folder / name, **settings).data


def listed(problems):
    return {problem.prompt: problem.completions for problem in problems}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_task(name, tmp_path):
    task = task_in(tmp_path, name, SAVED[name])
    assert listed(task.file.problems) == EXAMPLES
    assert task.fingerprint == task_in(tmp_path, "first.jsonl", JSONL).fingerprint
    assert [len(side) for side in task.sides] == [2, 1]


SUMS = "What is 1+1?\n2\nWhat is 2+2?\n4\n"
READINGS = [
    ("a.txt", SUMS, {}, [(1, "What is 1+1?", "2"), (3, "What is 2+2?", "4")]),
    ("a.txt", "ab\nba\n", dict(read_as="alternate"), [(1, "ab", "ba")]),
    ("a.txt", "1+1=2\n2+2=4\n", dict(completion_field="="), [(1, "1+1", "2"), (2, "2+2", "4")]),
    ("a.txt", "IN: a OUT: b\n", dict(prompt_field="OUT:", completion_field="IN:"), [(1, "b", "a")]),
    ("a.tsv", '"Go," I said.\t"Va"\n"No\tnon"\n', {}, [(1, '"Go," I said.', '"Va"'), (2, '"No', 'non"')]),
    ("a.tsv", '"Yes."\t"Oui."\nno\tnon\n', {}, [(1, '"Yes."', '"Oui."'), (2, "no", "non")]),
    ("a.tsv", '"Yes."\t"Oui."\nno\tnon\n', dict(quoted=True), [(1, "Yes.", "Oui."), (2, "no", "non")]),
    ("a.tsv", 'a\t"b\nc"\nd\te\n', {}, [(1, "a", "b\nc"), (3, "d", "e")]),
    ("a.csv", "n,square\n2,4\n3,9\n", {}, [(2, "2", "4"), (3, "3", "9")]),
    ("a.csv", "en,fr\nno,non\n", dict(header=True), [(2, "no", "non")]),
    ("a.csv", "problem,solution\nup,down\n", dict(header=False), [(1, "problem", "solution"), (2, "up", "down")]),
    ("a.csv", "x,y,z\na,b,c\n", dict(prompt_field="Z", completion_field="x"), [(2, "c", "a")]),
    ("a.csv", "a,b,c\n", dict(prompt_field="3,1", completion_field="2"), [(1, "c\na", "b")]),
    ("a.json", '[\n\n{"instruction": "a", "input": null, "output": "b\\n\\u0b67"}]', {}, [(3, "a", "b\n୧")]),
]


@pytest.mark.parametrize(("name", "text", "reading", "pairs"), READINGS, ids=range(len(READINGS)))
def test_what_is_taken_for_the_pairs(name, text, reading, pairs, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    assert [pair[:3] for pair in records.read_pairs(tmp_path / name, Reading(**reading)).pairs] == pairs


def test_each_reply_of_a_chat_is_a_pair_that_keeps_its_turns(tmp_path):
    turns = list(zip(["system", "user", "assistant", "user", "assistant"], "sabcd", strict=True))
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": [dict(role=a, content=b) for a, b in turns]}))
    expected = [(1, "s\na", "b", tuple(turns[:2])), (1, "s\na\nb\nc", "d", tuple(turns[:4]))]
    assert [(*pair, pair.prompt.turns) for pair in records.read_pairs(tmp_path / "a.jsonl").pairs] == expected


def test_a_workbook_gives_what_its_cells_show_or_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in (["Sums"], [], ["question", "answer"], ["12+5", 17], ["007", 0.1 + 0.2]):
        book.active.append(row)
    book.create_sheet("notes").append(["hello"])
    book.save(path)
    assert_refused(run("examples", "--task", path), "name one with --sheet")
    pairs = records.read_pairs(path, Reading(sheet="Sheet")).pairs
    assert [pair[:3] for pair in pairs] == [(4, "12+5", "17"), (5, "007", "0.3")]
    report = run("evaluate", "--checkpoint=tiny", "--file", path, "--sheet=Sheet", "--device=cpu", "--json").json
    assert (report["correct"], report["columns"]) == (1, [{"problem": "question", "answer": "answer"}])
    book.active["B5"].number_format = "0%"
    book.save(path)
    assert_refused(run("examples", "--task", path, "--sheet=Sheet"), "line 5: 'answer' is a date, an error or a")


def test_a_long_example_is_left_out_and_the_flags_stay_with_the_model(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"a,b\nb,c\nc,{'d' * 200_000}\n")
    untrained(task=path, prompt_field="2", completion_field="1").save(tmp_path / "m")
    listed = run("examples", "--checkpoint", tmp_path / "m")
    assert listed.out in ("b -> a\n", "c -> b\n") and "2,000 characters: line 3 (200,001)" in listed.err
    report = run("evaluate", "--checkpoint", tmp_path / "m", "--file", path, "--device=cpu", "--json").json
    assert (report["total"], report["skipped"][0]["line"]) == (2, 3) and "as in 'b' -> 'a'" in report["taken"]


def test_what_may_be_misread_gets_a_warning(tmp_path):
    (tmp_path / "a.tsv").write_text('"Yes, sir"\toui\nno\xa0sir\tnon\n', "utf-8")
    warnings = run("examples", "--task", tmp_path / "a.tsv").err
    assert "--no-quoted keeps them" in warnings and "U+00A0 no-break space" in warnings


GENERATOR = "def examples(rng):\n    for n in range(50):\n        yield str(n), str(n)\n"
FAULTS = [
    ("a.jsonl", JSONL + "\n{oops", "line 5: '{oops' is not valid JSON"),
    ("a.jsonl", JSONL + '{"prompt": "a"}', "line 4: it is not clear which of its fields ('prompt')"),
    ("a.jsonl", '{"prompt": "a", "completion": []}', "line 1: 'completion' must be a string or a number"),
    ("a.jsonl", '{"en": "a", "fr": "b"}', "name them with --prompt-field and --completion-field"),
    ("a.jsonl", '{"messages": [{"role": "tool", "content": "a"}]}', "a turn by 'tool'"),
    ("a.json", "[\n{oops", "line 2: this is not valid JSON"),
    ("a.jsonl", '{"prompt": "", "completion": "a"}', "line 1: its prompt is empty"),
    ("a.jsonl", r'{"prompt": "a\u0003", "completion": "a"}', "line 1: it holds U+0003"),
    ("a.jsonl", r'{"prompt": "a\ud800", "completion": "a"}', "line 1: it holds U+D800"),
    ("a.jsonl", "", "two different prompts"),
    ("a.csv", "1,2;3\n4,5;6\n", "both ',' and ';' could divide"),
    ("a.csv", "a\nb\n", "--read-as list"),
    ("a.csv", "prompt,prompt,completion\n1,2,3\n", "it is not clear which"),
    ("a.csv", CSV + "1,2,3\n", "line 5: it has more cells"),
    ("a.csv", CSV + "1\n", "line 5: its completion is empty"),
    ("a.csv", CSV + '"1,2\n3,4\n', "line 5: this is not a well-formed"),
    ("a.txt", "1+1=2\n2+2=4\n3+3=6\n", '--completion-field="="'),
    ("a.txt", SUMS + "What is 3+3?\n", "line 5: it has no second line"),
    ("a.txt", "Sums\n" + 2 * SUMS, "--read-as alternate"),
    ("a.txt", 50 * SUMS + "Why?\n" + 2 * SUMS + "Why?\n", "line 205: here the answers come first"),
    ("a.txt", "IN: a OUT: b\nIN: b OUT: c OUT: d\n", "line 2: 'IN: b OUT: c OUT: d' must start with 'IN:' and"),
    ("a.xlsx", CSV, "cannot be read as an .xlsx workbook"),
    ("a.doc", CSV, "or your own file (.jsonl"),
    ("a.py", "x = 1", "defines no function `examples`"),
    ("a.py", "def examples(rng:", "a.py, line 1: SyntaxError"),
    ("a.py", "def examples(rng): pass", "it returned None"),
    ("a.py", GENERATOR + "    yield 1 / 0", "a.py, line 4: example 51 raised ZeroDivisionError"),
    ("a.py", GENERATOR + "    yield 'a', 2", "example 51: it must be two strings, and is ('a', 2)"),
    ("a.py", "import random\n" + GENERATOR.replace("str(n)", "str(random.random())"), "other examples each time"),
    ("a.py", GENERATOR + "def mark(prompt, written): return prompt != '7'", "mark('7', '7') must return True"),
    ("a.py", GENERATOR + "def mark(prompt): pass", "mark('0', '0') raised TypeError"),
]


@pytest.mark.parametrize(("name", "text", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_gets_one_line_and_no_run_folder(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    assert_refused(run("train", "--task", tmp_path / name, "--runs-dir", tmp_path / "runs", *TINY_FLAGS), cause)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("module", "limit"), [(records, "LARGEST_FILE"), (task_file, "MOST_EXAMPLES"), (task_file, "MOST_CHARACTERS")]
)
def test_limits(module, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    (tmp_path / "a.csv").write_text(CSV, "utf-8")
    assert_refused(run("examples", "--task", tmp_path / "a.csv"), "limit")


def test_a_prompt_is_on_one_side_however_often_it_comes(tmp_path):
    source = "def examples(rng):\n    while True:\n        yield str(rng.randrange(200)), rng.choice('xy')\n"
    task, rng = task_in(tmp_path, "a.py", source, generate=4000, held_out_share=0.3), np.random.default_rng(0)
    drawn, held_out = task.draw(1000, rng), listed(task.held_out(1000))
    assert len(listed(drawn)) + len(held_out) == 200 == len(listed(drawn) | held_out) and 40 < len(held_out) < 80
    assert listed(task.first("monitor", 999)).keys() == held_out.keys() - listed(task.first("final", 999)).keys()
    # Each of a prompt's completions is trained on, and each is right.
    batch = task.format.encode(drawn[:1][np.zeros(30, int)], rng)
    assert set(task.format.tokenizer.decode(batch.tokens[batch.in_loss])) == set("xy\x03")
    assert drawn[:3].mark(np.array(["x", "y", "xy"], object)).tolist() == [True, True, False]


def test_more_examples_move_no_prompt_across_the_split(tmp_path):
    few, many = (task_in(tmp_path, "a.py", GENERATOR.replace("50", count)) for count in ("200", "900"))
    assert all(listed(some).keys() < listed(more).keys() for some, more in zip(few.sides, many.sides, strict=True))


def test_what_a_generator_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "a.py").write_text("print(1)\n" + GENERATOR + "        print(n)\n", "utf-8")
    assert run("examples", "7", "--task", tmp_path / "a.py", "--json").json == {"examples": ["7 -> 7"]}


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - {"format", "method"}))
def test_each_template_is_a_task(name, tmp_path):
    task = task_in(tmp_path, "a.py", run("examples", "--template", name).out, generate=50)
    (problem,) = task.held_out(1)
    assert problem.mark(problem.answer) and not problem.mark(problem.answer + "0")


def test_the_python_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator, script = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "own-task.md").read_text("utf-8"), re.DOTALL
    )
    (tmp_path / "sorting.py").write_text(generator.replace("while True", "for _ in range(50)"), "utf-8")
    names = {}
    exec(script.replace("max_steps=200", "max_steps=1").replace("fit(recipe", "fit(recipe, device='cpu'"), names)
    assert [names["again"].accept("12,7").mark(written) for written in ("?:12", "12>7:7", "")] == [True, False, False]
