"""The page, used as a reader uses it."""

import io
import re

import pytest
from matplotlib.image import imread

from tests.page.helpers import ask, choose, finish, in_view, overwrite, press, settled, texts, untrained, written
from tinyarith.backends.base import Backend
from tinyarith.evaluation.model import Model
from tinyarith.explorer.models import DEFAULT_MODELS, load_models
from tinyarith.storage.checkpoint import load_checkpoint

pytestmark = pytest.mark.browser

WRITTEN = ".written"
LAPTOP, PHONE = dict(width=1280, height=720), dict(width=390, height=700)


@pytest.fixture(scope="module")
def shared_page(visit):
    with visit(load_models(["exact", "4x4-rope", "4x4-learned", "any-length", "proved"])) as page:
        yield page


@pytest.fixture
def page(shared_page):
    """As it opens."""
    shared_page.set_viewport_size(LAPTOP)
    shared_page.select_option("#speed", label="Normal")
    shared_page.evaluate("""() => {
        app.player.panels = [];
        app.write(OPENING_SHORT);
        app.load([app.models[0]], NO_PROBES);
        app.player.finish();
        scrollTo(0, 0);
    }""")
    return settled(shared_page)


def test_step_play_and_pause(page):
    reply = Model(load_checkpoint(), Backend()).ask("905%37")
    assert written(page) == reply.text
    assert texts(page, ".answer") == ["✓ Right: 905 % 37 = 17"]
    assert [*filter(None, texts(page, ".note"))] == [line[12:] for line in reply.paper if line[12:]]

    press(page, "#restart")
    assert written(settled(page)) == ""
    assert not any(texts(page, ".note"))
    for count in (1, 2):
        press(page, "#step")
        assert written(settled(page)) == reply.text[:count]
    assert texts(page, ".figures")[-1].strip() == "···"

    page.select_option("#speed", label="Slow")
    press(page, "#play")
    page.locator(WRITTEN).nth(3).wait_for()
    assert page.inner_text("#play") == "Pause"
    press(page, "#play")
    assert page.inner_text("#play") == "Play"
    assert 4 <= len(written(settled(page))) < len(reply.text)


def test_picking_a_token_shows_its_odds_and_each_heads_attention(page):
    page.locator(WRITTEN).first.click()
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text(".picked") == "The 9 in the step “remainder 1”"
    assert page.inner_text(".token:focus") == texts(page, ".odds .face")[0] == "9"
    assert float(texts(page, ".odds .share")[0].rstrip("%")) > 90

    probs = page.evaluate("app.player.panels[0].attempt.choiceAt(1).probs.map((heads) => heads.map((p) => [...p]))")
    for layer, head in ((0, 1), (2, 3)):
        press(page, f"[aria-label='Layer {layer + 1}, head {head + 1}']")
        drawn = page.locator(".token").evaluate_all("(tokens) => tokens.map((token) => token.dataset.share)")
        assert len(probs[layer][head]) == len("905%037=0")
        assert drawn == [f"{int(100 * p)}%" if p >= 0.05 else "" for p in probs[layer][head]] + [""] * 31
    assert texts(page, ".layer:first-child .head") == ["Head 1", "Head 2", "Head 3", "Head 4"]

    page.locator(".given").nth(2).click()
    assert page.inner_text(".picked") == "The 5 in the first number, a"
    assert "it was given" in page.inner_text(".odds")
    drawn = page.locator(".token").evaluate_all("(tokens) => tokens.map((token) => token.dataset.share)")
    assert any(drawn[:3]) and not any(drawn[3:])
    assert re.match(r"It looked most at the \d in the first number, a \(", page.inner_text(".looked"))
    for key, caption in (("ArrowRight", "The remainder sign"), ("ArrowRight", "The 0 in the second number, b")):
        page.keyboard.press(key)
        assert page.inner_text(".picked") == caption


def test_the_answer_follows_an_overwritten_digit_and_the_step_is_marked(page):
    ask(page, "123*45")
    right = written(page)
    assert texts(page, ".wrong") == []
    page.locator(WRITTEN).nth(6).click()  # the units of 492, the second partial product
    press(page, ".digits button:text-is('3')")
    finish(page)
    assert written(page)[:7] == right[:6] + "3"
    assert "The answer followed: from 5,535 to 5,545" in page.inner_text(".outcome")
    assert page.inner_text(".answer") == "✗ Wrong: 123 * 45 = 5,545. It should be 5,535."
    assert texts(page, ".group.wrong .name") == ["partial 2"]
    assert page.inner_text(".slip-note") == "First wrong step: “partial 2” is 493, and should be 492."
    assert re.fullmatch(r"\s+493 123 x 4✗ first wrong step", *texts(page, ".line.wrong"))

    press(page, ".undo")
    assert written(settled(page)) == right
    assert texts(page, ".outcome") == [""]
    page.press(".token[tabindex='0']", "End")
    assert texts(page, ".digits button:enabled") == []


def test_an_answer_that_does_not_follow_is_told_apart(page):
    ignored, strayed = page.evaluate("[5535n, 9999n].map((after) => answerOutcome(5535n, after, 5545n))")
    assert "did not follow: it is still 5,535, though the changed working leads to 5,545" in ignored
    assert "moved from 5,535 to 9,999, but the changed working leads to 5,545" in strayed
    long = page.evaluate("answerOutcome(12345678901234567890n, 12345678911234567890n, 12345678911234567890n)")
    assert "followed: from …7890123… to …7891123…" in long


def test_what_was_typed_outlasts_a_change_of_model(page):
    page.fill("#problem", "123*45")
    choose(page, "4x4-rope", "#second")
    assert texts(settled(page), ".answer")[0] == "✓ Right: 123 * 45 = 5,535"
    ask(page, "12+34")
    choose(page, "4x4-learned")
    assert page.input_value("#problem") == "12+34"
    assert all("not a product" in text for text in texts(page, ".panel .message"))

    press(page, "text=Compare two models")
    assert "it has replaced yours, 12+34" in page.inner_text("#notice")
    choose(page, "exact")
    assert "did not suit" in page.inner_text("#notice")


@pytest.mark.parametrize(("button", "count"), [("#step", 1), ("#restart", 0), ("#finish", 4), ("#play", 4)])
def test_each_button_works_on_what_is_in_the_box(page, button, count):
    page.fill("#problem", "123+45")
    assert page.is_hidden(".answer") and page.is_visible("#retyped")
    press(page, button)
    assert written(settled(page)) == "8610"[:count]
    assert "123 + 45 =" in page.inner_text(".answer")


def test_step_at_the_end_and_a_change_of_model_keep_the_place(page):
    whole = written(page)
    press(page, "#step", "#finish")
    assert written(settled(page)) == whole
    press(page, "#restart", "#step", "#step")
    choose(page, "any-length")
    assert written(settled(page)) == "v9"
    assert page.inner_text("#play") == "Play"


def test_overwritten_digits_stay_until_the_page_says_otherwise(page):
    ask(page, "123*45")
    overwrite(page, 6, 3)
    overwrite(page, 1, 6)
    press(page, "#finish")
    outcome = settled(page).inner_text(".outcome")
    assert outcome.startswith("You changed 5 to 6 in “partial 1”, and 2 to 3 in “partial 2”. The answer followed")

    for button in ("#restart", "#play", "#problem"):
        press(page, button)
        finish(page)
        assert (texts(page, ".edited"), page.inner_text(".outcome")) == (["6", "3"], outcome)
    choose(page, "any-length", "#second")
    assert texts(settled(page), ".edited") == ["6", "3"]

    ask(page, "123*46")
    assert texts(page, ".edited") == []
    assert "overwrote are gone" in page.inner_text("#notice")
    overwrite(page, 6, 3)
    assert texts(page, "#notice") == [""]

    page.evaluate("() => { document.querySelector('.tour:nth-last-of-type(2)').click(); byId('finish').click(); }")
    assert settled(page).inner_text(".outcome").startswith("You changed")


def test_the_shift_goes_only_as_far_as_the_model_can(page):
    page.press("#shift", "End")
    assert settled(page).inner_text("#shift-value") == "1"
    assert page.is_visible(".answer")
    assert "40 positions, and this problem takes 39" in page.inner_text("#probe-limit")
    choose(page, "any-length")
    assert page.is_hidden("#shift")


def test_squared_paper_lines_the_places_up_and_lights_what_a_head_reads(page):
    choose(page, "any-length")
    ask(page, "57*68")
    assert written(page) == "*8065544*6074833*."
    assert sorted(texts(page, ".answering")) == sorted("3876")
    lefts = page.locator(".token.digit").evaluate_all("(tokens) => tokens.map((x) => x.getBoundingClientRect().left)")
    a, b, first, second = lefts[:2], lefts[2:4], lefts[4:7], lefts[7:]
    assert a == b == pytest.approx(first[:2], abs=1) and a[0] > a[1]
    assert second[:2] == pytest.approx(first[1:], abs=1)

    page.locator(WRITTEN).nth(5).click()
    page.keyboard.press("ArrowDown")
    assert page.inner_text(".picked") == "The digit 7 in row 2"
    press(page, "[aria-label='Layer 1, head 2']")
    probs = page.evaluate("[...app.player.panels[0].attempt.choiceAt(11).probs[0][1]]")
    levels = page.evaluate("app.player.panels[0].tokens.buttons.map((x) => +x.style.getPropertyValue('--level'))")
    assert levels == pytest.approx([p / max(probs) for p in probs] + [0] * 7, abs=0.006)

    overwrite(page, 5, 9)
    assert "followed: from 3,876 to 3,916" in settled(page).inner_text(".outcome")
    ask(page, "999+1")
    assert "".join(texts(page, ".implied")) == " 111"
    ask(page, f"{'9' * 150}*{'9' * 150}")
    assert "could take 45,904 tokens" in page.inner_text(".panel .message")


COLUMNS = """(paper) => {
    const { right, width } = paper.querySelector(".operands .digit").getBoundingClientRect();
    return [...paper.querySelectorAll(".group")].map((row) => {
        const line = [];
        for (const digit of row.querySelectorAll(".digit:not(.faded), .figures span"))
            line[Math.floor((right - digit.getBoundingClientRect().left) / width - 0.5)] = digit.textContent;
        return Array.from(line, (digit) => digit ?? " ").reverse().join("");
    });
}"""


@pytest.mark.parametrize(
    ("problem", "rows"),
    [
        ("123*45", ["123", "45", "615", "615", "492 ", "553 ", "", "5535"]),
        ("75%7", ["75", "7", "7 ", "0 ", "93 ", "5", "98", "", "5"]),
        ("7-12", ["7", "12", "995", "5", "", "−5"]),
    ],
)
def test_on_a_phone_the_paper_reads_as_at_school_and_ends_in_the_answer(page, problem, rows):
    page.set_viewport_size(PHONE)
    choose(page, "proved")
    ask(page, problem)
    assert page.locator(".squares").evaluate(COLUMNS) == rows
    assert in_view(page, ".gathered") and page.is_hidden(".wider")
    look = "(token) => [parseFloat(getComputedStyle(token).fontSize), getComputedStyle(token).color]"
    (carry_size, carry_ink), (size, ink) = (page.locator(x).first.evaluate(look) for x in (".carry", ".written.digit"))
    assert size >= 16 and carry_size < 0.6 * size and carry_ink != ink


def test_tab_leaves_the_paper_while_it_plays_and_closing_the_inspector_keeps_the_focus(page):
    page.select_option("#speed", label="Slow")
    press(page, "#restart", "#step", "#play")
    page.focus(".token[tabindex='0']")
    page.locator(".token:focus[aria-pressed=false]").wait_for()
    page.keyboard.press("Tab")
    assert page.locator(".tokens :focus").count() == 0 and page.inner_text("#play") == "Pause"

    finish(page)
    for button, key in ((".close", "Enter"), (".all-heads", "Escape")):
        page.press(".token[tabindex='0']", "Home")
        page.press(button, key)
        assert page.is_hidden(".close") and page.locator(".token:focus").count() == 1


def test_a_leftover_shift_is_named_in_the_verdict_and_can_be_undone(page):
    ask(page, "1234*5678")
    choose(page, "4x4-rope")
    page.press("#shift", "ArrowRight")
    choose(page, "4x4-learned")
    assert re.search("(?s)✗ Wrong.*shifted by 1. It was not trained that way", settled(page).inner_text(".verdict"))
    press(page, ".probed button")
    assert settled(page).inner_text(".verdict") == "✓ Right: 1234 * 5678 = 7,006,652"


def test_a_panel_picks_a_problem_for_its_own_model(page):
    ask(page, "12+34")
    choose(page, "4x4-rope", "#second")
    press(page, ".suitable >> nth=1")
    assert re.fullmatch(r"\d{4} \* \d{4}", page.input_value("#problem"))
    assert page.locator("#play:focus").count() == 1
    finish(page)


@pytest.mark.parametrize("model", ["exact", "proved"])
def test_weak_attention_shows_in_the_dark(page, model):
    choose(page, model)
    ask(page, "1+2")
    page.emulate_media(color_scheme="dark")
    token, pictures = page.locator(".given").first, []
    for level in (0, 0.05):
        token.evaluate("(token, level) => token.style.setProperty('--level', level)", level)
        pictures.append(imread(io.BytesIO(page.screenshot(clip=token.bounding_box())))[..., :3].mean(-1))
    page.emulate_media(color_scheme="light")
    assert (pictures[1] - pictures[0] > 0.4).sum() >= 5  # pixels that are far brighter


def test_a_proved_token_shows_its_squares_and_its_case(page):
    choose(page, "proved")
    ask(page, "57+68")
    assert (written(page), texts(page, ".answering")) == ("+051211.", ["5", "2", "1"])
    page.locator(WRITTEN).nth(4).click()
    assert page.inner_text(".case") == "Carry is 1, digit of a is 5, digit of b is 6: the rule writes 2."
    shares = dict(re.fullmatch(r"(.*) \((\d+)%\)", x).groups() for x in texts(page, ".reads li:has-text('%')"))
    assert {"carry is 1", "digit of a is 5", "digit of b is 6"} <= set(shares) and 90 < sum(
        map(int, shares.values())
    ) <= 100
    assert sorted(texts(page, ".token.read")) == sorted(square[-1] for square in shares)
    page.locator(WRITTEN).last.click()
    assert page.inner_text(".case") == "Carry is 1, no digit of a, no digit of b: the rule writes the end token."
    assert page.inner_text(".picked") == "The end token"

    overwrite(page, 3, 0)
    assert "followed: from 125 to 115" in settled(page).inner_text(".outcome")
    overwrite(page, 3, 7)
    settled(page).locator(WRITTEN).nth(4).click()
    assert page.inner_text(".case").startswith("Carry is 7, digit of a is 5, digit of b is 6: the rule lists no such")
    ask(page, f"{'9' * 70}*{'9' * 70}")
    assert "could take 20,234 tokens, and the page stops at 20,000" in page.inner_text(".panel .message")


def test_the_rules_mark_a_proved_model_and_never_help_it(page):
    script = """() => {
        const model = app.models.find(({ name }) => name === "proved");
        const spoilt = Object.assign(new SchoolPaper(TABLES.school), { ruleAt: () => ({ writes: "." }) });
        const attempt = new Attempt({ __proto__: model, format: spoilt }, readProblem("57+68"));
        [...attempt.writeUpTo()];
        return [attempt.written, attempt.slip.offset];
    }"""
    assert page.evaluate(script) == ["+051211.", 0]


def test_the_inspector_is_on_a_laptops_first_screen(page):
    assert in_view(page, ".inside") and in_view(page, ".paper") and in_view(page, ".answer")


def test_on_a_phone_each_result_lands_beside_its_control(page):
    page.set_viewport_size(PHONE)
    ask(page, "123*45")
    overwrite(page, 6, 3)
    assert in_view(settled(page), ".outcome") and in_view(page, ".edited")

    press(page, "text=Compare two models")
    page.press("#shift", "ArrowRight")
    assert in_view(settled(page), "#probe-result") and in_view(page, "#shift")
    for tour in texts(page, ".tour"):
        press(page, f"text={tour}", "#restart")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_two_models_are_probed_and_scored_side_by_side(page):
    assert page.is_hidden("#extra")
    press(page, "text=Compare two models")
    ask(page, "4721*3089")
    assert texts(page, ".title") == ["4x4-rope", "4x4-learned"]
    before = texts(page, ".tokens")

    page.press("#shift", "ArrowRight")
    rope, _ = texts(settled(page), ".tokens")
    assert rope.replace(", numbered from 1", "") == before[0]
    assert page.inner_text("#probe-result") == "4x4-rope: ✓ Right · 4x4-learned: ✗ Wrong"

    # The click returns with the work barely begun: the page does not wait for it.
    assert page.evaluate("() => { byId('try').click(); return byId('try').textContent; }") == "Stop"
    page.locator(".score:last-child .marks :nth-child(12):not(:empty)").wait_for()
    page.evaluate("app.scores.slices.stop()")
    counts = [re.fullmatch(r"(\d+) of \d+ right", text) for text in texts(page, ".count")]
    rope_score, learned_score = (int(count[1]) for count in counts)
    assert rope_score >= 10 and learned_score < rope_score / 2
    assert ["".join(marks).count("✓") for marks in texts(page, ".marks")] == [rope_score, learned_score]
    assert "the same problems" in page.inner_text("#score-note")

    miss = texts(page, ".score:last-child .chip")[0]
    press(page, ".score:last-child .chip >> nth=0")
    finish(page)
    assert page.input_value("#problem") == miss
    assert texts(page, ".answer")[1].startswith("✗ Wrong")

    page.press("#extra", "ArrowRight")
    assert "".join(texts(settled(page), ".given")).count("^^") == 2
    assert texts(page, ".count") == []


def test_a_problem_that_does_not_suit_gets_a_message_that_says_what_does(page):
    for text, reason in {"1234+5": "too large", "7/2": "write //", "5%0": "by zero", "": "Type two"}.items():
        ask(page, text)
        assert re.search(f"{reason}.* takes .* from 0 to 999, such as", page.inner_text(".panel .message"))
        assert page.is_hidden(".work")

    page.select_option("#second", value="1")
    ask(page, "12+34")
    assert re.fullmatch("This is not a product.* takes products of 4x4 digits.*", texts(page, ".panel .message")[1])
    assert page.inner_text(".answer") == "✓ Right: 12 + 34 = 46"
    ask(page, "12*34")
    assert "New ground" in texts(page, ".new-ground")[1]
    assert page.is_hidden("#extra")

    page.evaluate("() => { byId('try').click(); byId('try').click(); }")  # start, and stop at once
    assert "each gets its own" in page.inner_text("#score-note")
    assert page.inner_text("#try") == "Try 100 random problems"


def test_names_and_typed_text_stay_text(visit):
    name = "</script><!-- scripts --><img src=x onerror=console.log(1)>\\1 & \u2028 ଓ"
    with visit({name: untrained(digits="2x2")}) as page:
        assert texts(page, ".title") == [name]
        press(page, "#try")
        ask(page, "<img src=y>")
        assert name in texts(page, ".panel .message")[0]
        assert texts(page, ".score h3") == [name]
        assert page.locator("img").count() == 0


def test_a_digit_of_three_bytes_is_overwritten_whole(visit):
    with visit({"bytes": untrained(digits="1x1", scripts="odia-bytes")}) as page:
        overwrite(settled(page), 4, "୭")
        finish(page)
        assert texts(page, ".edited") == texts(page, WRITTEN)[3:6] == ["e0", "ad", "ad"]
        press(page, "#try")
        assert "fewer than 100" in settled(page, "#scores").inner_text("#score-note")


def test_the_default_page_multiplies_two_20_digit_numbers_by_itself_and_in_slices(visit):
    with visit(load_models(DEFAULT_MODELS[:1]), viewport=LAPTOP, reduced_motion="no-preference") as page:
        page.locator(WRITTEN).nth(1).wait_for()
        # Finish returns with the work barely begun, and Pause then stops it.
        script = "() => { for (const id of ['restart', 'finish', 'play']) byId(id).click(); return app.player.count; }"
        assert page.evaluate(script) < 800
        assert page.inner_text("#play") == "Play"
        finish(page)
        a, b = map(int, page.input_value("#problem").split("*"))
        assert len(str(a)) == len(str(b)) == 20
        assert page.inner_text(".answer") == f"✓ Right: {a} * {b} = {a * b}"
        assert in_view(page, ".inside") and in_view(page, ".group:nth-last-child(2) .token")
        assert in_view(page, ".gathered") and page.inner_text(".gathered .figures").split() == list(str(a * b))
