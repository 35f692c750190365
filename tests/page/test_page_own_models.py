"""A task of one's own on the page, and checkpoints that are dropped on it."""

import base64
from pathlib import Path

import pytest

from tests.exchange.helpers import save_as_is
from tests.page.helpers import ask, choose, own_task, press, saved, settled, texts, untrained, written
from tests.support import NEW_BLOCK, ROOT
from tinyarith.backends.base import Backend
from tinyarith.evaluation.model import Model
from tinyarith.explorer import contents
from tinyarith.explorer.models import IN_BROWSER
from tinyarith.storage.checkpoint import load_checkpoint, locate

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return untrained(**own_task(tmp_path_factory.mktemp("task") / "words.jsonl"), **NEW_BLOCK)


@pytest.fixture(scope="module")
def page(visit, own):
    with visit({"own": own, "published": untrained(split="reference")}, with_examples=True) as page:
        yield settled(page)


def drop(page, name, content):
    """What the page then says."""
    script = """([name, base64]) => {
        byId("notice").textContent = "";
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (x) => x.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])
    page.locator("#notice").wait_for()
    return settled(page).inner_text("#notice")


def test_an_own_task_is_written_as_in_python_and_marked_where_the_page_can(page, own):
    task = own.recipe.data
    [held_out], [trained] = task.held_out(1), task.training_side(1)
    predictor = Model(own, Backend()).predictor
    for problem, verdict in ((held_out, f"It should be “{held_out.answer}”."), (trained, "holds no answer")):
        ask(page, problem.prompt.replace("é", "e\u0301"))
        expected = predictor.text(predictor.answer(task.gather([problem])), 0)
        assert written(page) == expected.replace("\x02", "→").replace("\x03", "∎")
        assert verdict in page.inner_text(".answer")
    ask(page, "12z")
    assert "“z” is nowhere in this model's data" in page.inner_text(".panel .message")

    press(page, "#try")
    assert settled(page, "#scores").inner_text(".count").endswith(f"of {len(task.held_out(100))} right")
    script = "[['a', 'b'], ['a'], []].map((completions) => app.models[0].task.mark({ completions }, 'b'))"
    assert page.evaluate(script) == [True, False, None]


def test_without_examples_the_page_makes_up_no_prompt_and_keeps_what_is_typed(visit, own):
    with visit({"own": own, "sums": untrained()}) as page:
        assert settled(page).input_value("#problem") == "" and "0123456789é🙂" in page.inner_text("#takes")
        assert page.is_hidden("#random") and page.is_hidden(".suitable")
        press(page, "#try", "#play", "#step", "#restart", ".tour:text('Shift')")
        assert "Type a prompt" in page.inner_text(".panel .message")
        page.fill("#problem", "1é")
        press(page, ".tour:text('Shift')", "#try")
        assert settled(page).input_value("#problem") == "1é" and "holds no answer" in page.inner_text(".answer")
        assert "--with-examples" in page.inner_text(".score .message")
        page.fill("#problem", "")
        choose(page, "sums", "#second")
        assert page.is_visible("#random") and page.input_value("#problem")
        choose(page, "own", "#second")
        assert page.input_value("#problem") == page.inner_text("#notice") == ""


def test_the_published_split_is_listed_and_not_hashed(page):
    choose(page, "published")
    drawn = page.evaluate("drawHeldOut([app.models[1].task], 20).map(problemText)")
    task = untrained(split="reference").recipe.data
    assert len(drawn) == 20 and task.is_held_out(task.gather([task.read(text) for text in drawn])).all()


def test_a_dropped_checkpoint_is_named_from_its_recipe_and_runs_on_what_was_typed(page, tmp_path):
    page.fill("#problem", "12+30")
    for rate, ending in ((0.01, ""), (0.02, ", learning rate 0.02")):
        content = Path(saved(tmp_path / f"{rate}" / "model.safetensors", digits="1x1", learning_rate=rate)).read_bytes()
        assert drop(page, "model.safetensors", content).startswith(f"Opened “multiply 2×18, seed 0, step 0{ending}”.")
    assert drop(page, "model.safetensors", locate("grokking").read_bytes()).startswith("Opened “modadd ")
    assert page.inner_text(".answer") == "✓ Right: (12 + 30) mod 41 = 1"


def test_a_dropped_proved_model_runs_unless_the_page_lacks_its_method(page, tmp_path):
    page.fill("#problem", "1234+8766")
    assert drop(page, "school.safetensors", locate("proved").read_bytes()) == "Opened “school”."
    assert page.inner_text(".answer") == "✓ Right: 1234 + 8766 = 10,000"
    for settings, cause in (
        (dict(task="method"), "a method of your own"),
        (dict(positions="local+alibi"), "one layer of local attention"),
    ):
        content = save_as_is(tmp_path / "other", untrained(task="proved", layers=1), **settings).read_bytes()
        assert cause in drop(page, "other", content)


def test_the_button_opens_a_first_releases_file_and_an_own_tasks(page, own, tmp_path):
    old = ROOT / "tests/fixtures/version-1/run/model.safetensors"
    own.save(tmp_path / "words.safetensors")
    for path, checkpoint in ((old, load_checkpoint(old)), (tmp_path / "words.safetensors", own)):
        count = page.locator("#first option").count()
        page.set_input_files("#file", path)
        page.locator("#first option").nth(count).wait_for(state="attached")
        [problem] = checkpoint.recipe.data.held_out(1)
        ask(page, str(problem))
        text = page.evaluate("app.player.panels[0].attempt.written")
        assert checkpoint.recipe.data.format.show(text) == Model(checkpoint, Backend()).ask(problem).text
    press(page, "#try")
    assert "no held-out problems" in page.inner_text(".score .message")


def test_a_bad_file_is_refused_with_the_cause_and_changes_nothing(page, tmp_path):
    def made(**settings):
        saved(tmp_path / "made.safetensors", **settings)
        return (tmp_path / "made.safetensors").read_bytes()

    good, before = made(), texts(page, "#first option, .title")
    for content, cause in (
        (b"", "not a tinyarith checkpoint"),
        (b"prompt,completion\n1,2\n", "not a tinyarith checkpoint"),
        ((ROOT / "tests/fixtures/version-1/run/resume.safetensors").read_bytes(), "Choose the model.safetensors"),
        (good[:-7], "cut short or damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), "cut short or damaged"),
        (made(own_ops=("block.forward",)), "a block of your own"),
        (made(changed_ops={"gelu": [1.0]}), "a gelu of your own"),
    ):
        assert cause in drop(page, "<b>bad</b>", content)
    assert texts(page, "#first option, .title") == before


def test_a_dropped_checkpoint_of_a_later_release_is_refused_with_the_cause(page, tmp_path):
    model = untrained(digits="2x2")
    recipe, weights, _ = model
    for checkpoint, settings, cause in (
        (model, dict(norm="scale"), "--norm scale"),
        (model, dict(norm="layer+rms"), "--norm layer+rms"),
        (model, dict(mlp="relu"), "--mlp relu"),
        (model, dict(positions="learned+fire"), "--positions fire"),
        (model, dict(split="by-sum"), "--split by-sum"),
        (model, dict(task="roots"), "--task roots"),
        (model, dict(format="worked"), "--task multiply with --format worked"),
        (model, dict(scripts="ascii,odia"), "other tokens"),
        (model, dict(not_yet_invented=2), "the setting not_yet_invented"),
        (model, dict(tie_embeddings=True), "the tensor head"),
        (model, dict(layers=recipe.layers + 1), "lacks the tensor blocks.2"),
        (model._replace(weights=weights | {"scale.gain": weights["final_norm.gain"]}), {}, "the tensor scale.gain"),
    ):
        assert cause in drop(page, "later", save_as_is(tmp_path / "later", checkpoint, **settings).read_bytes())


def test_a_dropped_checkpoint_may_not_use_a_setting_that_only_python_has(visit, tmp_path, monkeypatch):
    without = IN_BROWSER._replace(any_value=tuple(set(IN_BROWSER.any_value) - {"kv_heads"}))
    monkeypatch.setattr(contents, "IN_BROWSER", without)
    with visit({"sums": untrained()}) as page:
        content = save_as_is(tmp_path / "grouped", untrained(kv_heads=1)).read_bytes()
        assert "kv_heads to 1, which has no browser version" in drop(page, "grouped", content)
