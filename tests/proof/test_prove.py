"""The proof of the shipped model, the ways in which it can fail, and the decoder that it is about."""

import io
import json
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinyarith
from tests.support import assert_refused, run
from tinyarith.data.long_numbers import from_text, to_text
from tinyarith.data.operators import OPERATORS
from tinyarith.data.problems import Problems
from tinyarith.methods import school, workings
from tinyarith.methods.decoding import MASK, slot_of
from tinyarith.methods.method import Method
from tinyarith.model.weights import count_parameters
from tinyarith.tasks.any_length import cases

METHOD = school.METHOD


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shipped():
    return tinyarith.load("proved", device="cpu")


@pytest.fixture
def model():
    return tinyarith.load("proved", device="cpu")


def disproved(model):
    """The proof's JSON, once `ask` has been seen to get its counterexample wrong."""
    model.save("damaged.safetensors")
    ran = run("prove", "--checkpoint=damaged.safetensors", "--json")
    proof = json.loads(ran.out)
    assert ran.status == 1 and not proof["proved"] and proof["wrong"] > 0 and proof["least_margin"] < 0
    (reply,) = run("ask", proof["counterexample"], "--checkpoint=damaged.safetensors", "--json").json["results"]
    assert reply["correct"] is False
    return proof


def test_the_shipped_model_is_small_and_proved(shipped):
    proof = run("prove", "--json").json
    assert (proof["proved"], proof["wrong"], proof["counterexample"]) == (True, 0, None)
    assert proof["cases"] == sum(field["cases"] for field in proof["fields"].values()) > 8000
    assert proof["least_margin"] == min(field["least_margin"] for field in proof["fields"].values()) > 0.1
    assert count_parameters(shipped.config) <= 80_000


def test_a_damaged_weight_gives_a_counterexample(model):
    bias = model.weights["blocks.0.attn.bias"]
    bias[:, METHOD.index[school.CARRY], METHOD.index[school.B]] -= 0.3
    proof = disproved(model)
    assert [name for name, field in proof["fields"].items() if field["wrong"]] == ["carry"]
    assert "+" in proof["counterexample"] and "the rule writes" in proof["wrong_cases"][0]


def test_a_mask_that_hides_a_needed_square_gives_a_counterexample(model):
    model.weights[MASK][METHOD.index[school.EXTRA]].flat[slot_of(METHOD, school.PRODUCT.above)] = 0
    assert disproved(model)["fields"]["extra"]["wrong"]


def test_a_mask_that_shows_another_square_adds_its_cases(model):
    field, square = METHOD.index[school.MULTIPLIER], school.A.left
    model.weights[MASK][field].flat[slot_of(METHOD, square)] = 1
    model.weights["blocks.0.attn.bias"][:, field].reshape(model.config.heads, -1)[:, slot_of(METHOD, square)] = -9
    proof = model.prove().by_field()["multiplier"]
    assert square in proof.cases[0].squares and proof.count >= 100


def test_a_mask_that_is_wide_open_cannot_be_proved(model):
    model.weights[MASK][...] = 1
    model.save("open.safetensors")
    assert_refused(run("prove", "--checkpoint=open.safetensors"), "until its mask closes further")


def test_a_damaged_rule_is_caught_by_the_cross_check(monkeypatch):
    rule = METHOD.rules[school.CARRY]
    monkeypatch.setitem(METHOD.rules, school.CARRY, rule._replace(function=lambda carry, a, b: (a + b) % 10))
    monkeypatch.setattr(workings, "_rules_of", workings._Rules)
    assert_refused(run("prove"), "the rules write")


def test_a_margin_that_rounding_could_undo_is_no_proof(model):
    model.weights["head"] *= 1e-4
    proof = model.prove()
    assert proof.wrong == 0 and not proof.holds


@pytest.mark.parametrize("name", ["exact", "any-length", "grokking"])
def test_a_model_that_attends_to_everything_cannot_be_proved(name):
    assert_refused(run("prove", "--checkpoint", name), "attends to the whole text")


@given(st.sampled_from(OPERATORS), st.sampled_from(list(cases.CASES)), st.integers(0, 2**32), st.booleans())
@pytest.mark.slow
def test_the_decoder_equals_the_ordinary_forward_pass(shipped, op, kind, seed, is_damaged):
    """Also where a damaged model leaves the true working."""
    rng, model = Random(seed), tinyarith.from_weights(shipped.recipe, dict(shipped.weights))
    if is_damaged:
        head = model.weights["head"]
        model.weights["head"] = head + head.std() * np.random.default_rng(seed).normal(0, 0.5, head.shape)
    problem = cases.draw(kind, op, *(rng.randint(1, 40 if op in "+-" else 5) for _ in "ab"), rng)
    answers = model.predictor.answer(Problems.of([problem]))
    prompt = METHOD.tokenizer.encode(model.task.format.prompt(problem))
    written = answers.tokens[0][answers.tokens[0] >= 0].tolist()
    squares = workings.squares_of(METHOD, prompt, written)
    logits = model.logits([prompt + written], squares[None])[0, len(prompt) - 1 : -1]
    ranked = np.sort(logits)
    assert logits.argmax(1).tolist() == written
    np.testing.assert_allclose(answers.margins[0, : len(written)], ranked[:, -1] - ranked[:, -2], atol=1e-3)


def test_the_decoder_never_runs_a_rule(model, monkeypatch):
    monkeypatch.setattr(Method, "apply", None)
    monkeypatch.setattr(workings, "_rules_of", None)
    problems = Problems.of(model.accept(text) for text in ("22-222222222222222222", "9876543*12345", "1000003%997"))
    assert model.predictor.score(problems).correct == 3


def test_hooks_and_sampling_see_the_whole_text(shipped):
    lengths = []
    watched = shipped.with_hooks({"blocks.0.attn.probs": lambda probs: lengths.append(probs.shape[-1])})
    assert watched.ask("4321*87").text == shipped.ask("4321*87").text and max(lengths) > 25
    assert not shipped.with_sampling(50.0).ask("4321*87").correct
    with pytest.raises(tinyarith.InputError, match="otherwise the limit is 100,000"):
        watched.ask("1" * 300 + "*" + "1" * 300)


@pytest.mark.parametrize("source", ["file", "stdin"])
@pytest.mark.slow
def test_a_long_sum_is_folded_unless_the_whole_is_asked_for(tmp_path, monkeypatch, source):
    a, b = ("7" + "".join(Random(seed).choices("0123456789", k=110_000)) for seed in (1, 2))
    (tmp_path / "sum.txt").write_text(f"{a} + {b}\n")

    def ask(*flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{a} + {b}\n"))
        return run("ask", *flags, *(["--file=sum.txt"] if source == "file" else [])).out

    total = to_text(from_text(a) + from_text(b))
    if source == "file":
        assert len(folded := ask()) < 1500 and f"{total[-15:]}   right" in folded and "--whole" in folded
        assert f"= {total}   right" in ask("--whole")
    else:
        assert json.loads(ask("--json"), parse_int=str)["results"][0]["answer"] == total


def test_what_is_past_the_limits_is_refused():
    assert_refused(run("ask", "1" * 4000 + "*" + "1" * 4000), "the limit is 20,000,000")
    assert_refused(run("ask", "1" * 2_000_001 + "+1"), "2,000,001 digits")


def test_a_file_of_short_and_long_problems_is_scored_whole(tmp_path):
    (tmp_path / "sheet.txt").write_text("12+34=46\n22-222222222222222222\n123456789*987654321\n905%37\n")
    report = run("evaluate", "--file=sheet.txt", "--device=cpu", "--json").json
    assert (report["correct"], report["total"], report["long_problems"], report["skipped"]) == (4, 4, 2, [])
    assert run("evaluate", "--file=sheet.txt", "--checkpoint=exact", "--device=cpu", "--json").json["total"] == 2
