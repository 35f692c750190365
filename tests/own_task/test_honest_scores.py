"""A score on a task of one's own stands for the whole task, and for prompts that the model has not met."""

import json
import random
import shutil

import pytest

import tinyarith
from tests.support import ROOT, TINY_FLAGS, assert_refused, run, tiny_recipe, untrained
from tinyarith.errors import InputError

OLD = ROOT / "tests" / "fixtures" / "version-1" / "own-task"
WORDS = ("plum", "kiwi", "pear", "lime", "fig", "date")
TWO_TASKS = [(task, word, done) for word in WORDS for task, done in (("turn", word[::-1]), ("shout", word.upper()))]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def saved(folder, name, names, rows):
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    (folder / name).write_text("\n".join(lines if name.endswith("l") else map(",".join, [names, *rows])), "utf-8")
    return folder / name


def prompts_of(path, **settings):
    return [problem.prompt for problem in tiny_recipe(task=path, **settings).data.file.problems]


def generated(folder, body, **settings):
    (folder / "a.py").write_text(f"import itertools\ndef examples(rng):\n    {body}\n", "utf-8")
    return prompts_of(folder / "a.py", **settings)


@pytest.mark.parametrize(
    "body",
    [
        "for n in range(30_000): yield str(n), 'x'",
        "return [(str(n), 'x') for n in range(30_000)]",
        "for third in range(3): yield from ((str(10_000 * third + rng.randrange(10_000)), 'x') for _ in range(10_000))",
    ],
    ids=["a loop", "a list", "random, a part at a time"],
)
def test_all_of_a_generator_that_ends_is_sampled(body, here):
    numbers = list(map(int, generated(here, body, generate=600)))
    assert all(150 < sum(n // 10_000 == third for n in numbers) < 250 for third in range(3))


@pytest.mark.parametrize(
    "body", ["for n in itertools.count(): yield f'{n:06}', 'x'", "n = 0\n    while True: yield str(n := n + 1), 'x'"]
)
@pytest.mark.parametrize("count", [50, 5000])
def test_one_that_goes_in_order_for_ever_is_refused(body, count, here, monkeypatch):
    monkeypatch.setattr("tinyarith.tasks.own.generators.MOST_LISTED", 20_000)
    with pytest.raises(InputError, match="lists its examples in order"):
        generated(here, body, generate=count)


@pytest.mark.parametrize("loop", ["while True", "for _ in itertools.count()"])
def test_one_that_draws_for_ever_gives_its_first_examples(loop, here, monkeypatch):
    monkeypatch.setattr("tinyarith.tasks.own.generators.MOST_LISTED", 20_000)
    found, rng = generated(here, f"{loop}: yield str(rng.random()), 'x'", generate=3000), random.Random(0)
    assert set(found) == {str(rng.random()) for _ in range(3000)}


def test_one_that_goes_round_a_short_list_is_taken(here):
    body = "while True: yield from ((f'{n:04}', 'x') for n in range(1300))"
    assert len(generated(here, body, generate=3000)) == 1300


def test_prompts_that_look_alike_stay_on_one_side(here):
    spellings = ("{} x", " {} x", "{} x\t", "{} x\n", "{}  x", "\u200b{}\xa0x")
    rows = [(each.format(n), "y") for n in range(300) for each in spellings]
    task = tiny_recipe(task=saved(here, "a.jsonl", ("prompt", "completion"), rows)).data
    training, held_out = ({problem.prompt.strip("\u200b").split()[0] for problem in side} for side in task.sides)
    assert not training & held_out and len(task.sides[1]) == len(spellings) * len(held_out) > 100
    trained = task.read(f"{min(training)} x  ")
    assert not task.is_held_out(task.gather([trained])).any()


def test_a_file_is_scored_once_for_each_prompt_and_any_of_its_completions_is_right(here, monkeypatch):
    path = saved(here, "a.csv", ("prompt", "completion"), [(word, done) for _, word, done in TWO_TASKS] * 2)
    untrained(task=path).save(here / "m")
    for text in ("mulp", "PLUM"):
        monkeypatch.setattr("tinyarith.data.text.format.TextFormat.read", lambda *_, text=text: text)
        report = run("evaluate", "--checkpoint=m", "--file=a.csv", "--json").json
        assert (report["correct"], report["total"], report["mislabelled_count"]) == (1, len(WORDS), 0)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("field", ["instruction", "System", "context"])
def test_an_instruction_is_part_of_the_prompt(name, field, here):
    path = saved(here, name, (field, "input", "output"), [*TWO_TASKS, ("greet", "", "hi")])
    assert set(prompts_of(path)) == {f"{task}\n{word}" for task, word, _ in TWO_TASKS} | {"greet"}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_no_field_is_dropped_silently(name, here):
    saved(here, name, ("kind", "input", "output"), TWO_TASKS)
    assert_refused(run("train", "--task", name, *TINY_FLAGS), "two completions, and differ in 'kind'")
    saved(here, name, ("kind", "input", "output"), TWO_TASKS[::2])
    assert "neither prompt nor completion: 'kind'" in run("examples", "--task", name).err
    saved(here, name, ("id", "input", "output"), [(str(n), *row[1:]) for n, row in enumerate(TWO_TASKS)])
    assert run("examples", "--task", name)[::2] == (0, "")


def test_a_key_that_comes_twice_is_refused(here):
    (here / "a.jsonl").write_text('{"prompt": "a", "prompt": "b", "completion": "c"}')
    assert_refused(run("examples", "--task=a.jsonl"), "it is not clear which of its fields")


@pytest.mark.parametrize("name", ["records.jsonl", "listing.py"])
def test_a_model_of_the_first_release_keeps_its_examples_and_is_scored_on_none_of_them(name, here):
    shutil.copy(OLD / name, here)
    task = tinyarith.load(OLD / f"{name}.safetensors", task=name).task
    assert [problem.prompt for problem in task.sides[0]] == json.loads((OLD / "training.json").read_text())[name]
    training, held_out = ({problem.prompt.strip() for problem in side} for side in task.sides)
    assert held_out and not training & held_out
