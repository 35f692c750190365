"""Lists and running text, `generate`, and starting a run from a model of other data or another format."""

import numpy as np
import pytest

import tinyarith
from tests.support import TINY_FLAGS, assert_refused, run, tiny_recipe, untrained
from tinyarith.errors import InputError
from tinyarith.evaluation.generation import TextLoss, generate
from tinyarith.jobs.fine_tuning import fitted
from tinyarith.model.weights import shapes

PLAY = "KEEPER:\nThe lamp is lit, and the tide turns.\n\nPILOT:\nThen we wait an hour.\n\n" * 9
NAMES = "".join(f"{a}{b}{a}\n" for a in "abcde" for b in "xyz")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"play.txt": PLAY, "names.txt": NAMES * 2, "base.csv": "abcd,dcba\nbd,db\n", "few.csv": "bc,cb\nc,c\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


def model_of(**settings):
    return tinyarith.from_weights(*untrained(**settings)[:2], threads=1)


def test_the_end_of_running_text_is_held_out_and_no_window_reaches_into_it(here):
    (here / "a.txt").write_text("".join(map(chr, range(0x4E00, 0x4E00 + 200))), "utf-8")
    task = tiny_recipe(task="a.txt", context=4).data

    def places(problems):
        return task.format.encode(problems).tokens - 2

    drawn = places(task.draw(3000, np.random.default_rng(0)))
    assert (drawn.min(), drawn.max(), drawn.shape[1]) == (0, 179, 5) and (np.diff(drawn) == 1).all()
    assert sorted(places(task.held_out(99))[:, 1:].ravel()) == list(range(181, 197))
    assert_refused(run("train", "--task=a.txt"), "too short for --context 64")


def test_an_item_and_its_repeats_are_on_one_side():
    training, held_out = ([each.prompt for each in side] for side in tiny_recipe(task="names.txt").data.sides)
    assert sorted(training + held_out) == sorted(NAMES.split() * 2) and not set(training) & set(held_out)


def test_the_loss_is_the_mean_over_every_held_out_token():
    model = model_of(task="names.txt", held_out_share=0.5)
    tokens = model.encode(model.task.held_out(99)).tokens
    probs = np.exp(model.logits(tokens[:, :-1]))
    right = np.take_along_axis(probs / probs.sum(-1, keepdims=True), tokens[:, 1:, None], -1)
    assert TextLoss.of(model.predictor, model.task.held_out(99)) == pytest.approx((-np.log(right).mean(), right.size))


def test_running_text_is_continued_past_the_context_as_the_model_would_alone():
    model = model_of(task="play.txt", context=8)
    format = model.task.format
    tokens = format.tokenizer.encode("The l")
    for start in (0, 0, 0, 0, 3, 3, 3, 6, 6):  # when the 8 positions are used up, the last 6 tokens are read afresh
        tokens.append(int(model.logits([tokens[start:]])[0, -1].argmax()))
    assert generate(model, "The l", max_tokens=9) == [("The l", format.show(format.tokenizer.decode(tokens[5:])))]


@pytest.mark.slow
def test_a_list_is_learned_scored_and_sampled(here):
    learn = [*TINY_FLAGS, "--max-steps=80", "--learning-rate=0.02", "--eval-every=40", "--final-exact-n=99"]
    ran = run("train", "--task=names.txt", "--run-name=run", *learn, "--json")
    assert "each line is an item" in ran.err and "on training text" in ran.err and len(ran.json["samples"]) == 10
    model = ["--checkpoint=runs/run", "--device=cpu", "--threads=1"]
    assert run("evaluate", *model, "--json").json["loss"] == pytest.approx(ran.json["held_out_loss"])
    (here / "other.txt").write_text("axa\naqa\n")
    report = run("evaluate", *model, "--file=other.txt", "--json").json
    assert (report["tokens"], report["skipped"][0]["line"]) == (4, 2)
    first, again, other = (run("generate", "b", *model, "--top-k=2", f"--seed={seed}").out for seed in (1, 1, 2))
    assert first == again != other and set(first.split()) <= set(NAMES.split()[3:6]) and len(first.split()) == 10
    assert_refused(run("generate", "q", *model), 'holds "q"')
    assert_refused(run("ask", "a", *model), "tinyarith generate")


def test_a_model_of_problems_writes_its_working():
    working = tinyarith.load("tiny").ask("12+5").text
    assert run("generate", "12+5", "--checkpoint=tiny", "--temperature=0").out == f"12+5 -> {working}\n"


def test_fine_tuning_keeps_the_vocabulary_the_lengths_and_the_shape(here):
    untrained(task="base.csv", width=8).save(here / "base")
    flags = ["--init-params=base", "--max-steps=1", "--learning-rate=1e-9", "--device=cpu", "--threads=1"]
    tuned = tinyarith.load(run("train", "--task=few.csv", *flags, "--json").json["checkpoint"])
    base = tinyarith.load("base")
    assert tuned.config == base.config and tuned.ask("abcd").text == base.ask("abcd").text
    assert len(tuned.task.held_out(9)) == 1
    for text, cause in (("ax,b\nb,c\n", 'no token for "x"'), (f"{'a' * 30},b\nb,c\n", "18 positions, and the longest")):
        (here / "new.csv").write_text(text)
        assert_refused(run("train", "--task=new.csv", *flags), cause)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (dict(task="multiply", format="running"), dict(task="multiply", format="direct")),
        (dict(task="multiply", format="running"), dict(task="multiply", format="mine.py")),
        (dict(task="multiply", format="mine.py", digits="2x2"), dict(task="multiply", format="mine.py")),
        (dict(task="play.txt"), dict(task="pairs.csv")),
    ],
)
def test_weights_carried_to_another_format_give_the_same_logits(first, then, here):
    (here / "mine.py").write_text("def working(a, op, b): return str(a * b)\ndef read(op, text): return int(text)\n")
    (here / "pairs.csv").write_text("lamp,lit\ntide,turns\n")
    old = model_of(**first)
    recipe, weights = fitted(old.checkpoint, tiny_recipe(**then))
    assert {name: weight.shape for name, weight in weights.items()} == shapes(recipe.model_config)
    new = tinyarith.from_weights(recipe, weights, threads=1)
    tokens = new.encode(new.task.sample()[:1]).tokens
    rows = np.array(old.task.format.tokenizer.encode(new.task.format.tokenizer.vocabulary))
    np.testing.assert_allclose(new.logits(tokens), old.logits(rows[tokens])[..., rows], atol=1e-5)


def test_a_longer_format_needs_positions_that_are_not_learned():
    short, long = dict(task="multiply", format="direct"), dict(task="multiply", format="running", digits="5x5")
    fitted(untrained(**short, positions="rope"), tiny_recipe(**long, positions="rope"))
    with pytest.raises(InputError, match="positions, and the longest text of the format running needs"):
        fitted(untrained(**short, positions="learned"), tiny_recipe(**long, positions="learned"))
