"""The audit page, used in Chromium."""

import contextlib
import json
import re
import shlex
import shutil

import numpy as np
import pytest

from tests.classroom.helpers import half_masked_model, small_model
from tests.support import NEW_BLOCK, ROOT, run
from tinyarith.classroom.auditing import page
from tinyarith.classroom.auditing.arithmetic import ROUNDING, steps_to
from tinyarith.classroom.auditing.cells import Cell
from tinyarith.classroom.auditing.rules import RULES
from tinyarith.classroom.tracing import trace
from tinyarith.ops.table import OPS
from tinyarith.optim.table import OPTIMIZERS
from tinyarith.tasks.recipes import default_preset, make_recipe

pytestmark = pytest.mark.browser
PROJECTOR, ZOOMED, PHONE = (1280, 720), (853, 480), (390, 844)  # zoomed is the projector at 150%
MOVE = "(address) => { document.activeElement.blur(); history.pushState(null, '', address); draw(readAddress()); }"
LLAMA = NEW_BLOCK | dict(heads=4, kv_heads=2, optimizer="muon", positions="sinusoidal+alibi", dropout=0.1)


@pytest.fixture(scope="module")
def steps():
    return {
        "plain": trace(["905%37", "7+8"], make_recipe(default_preset({}, needs_adamw=True), layers=1, width=32)),
        "llama": trace(["12+34", "7%2"], small_model(layers=1, **LLAMA)),
        "grid": trace(["12*34", "7-9"], small_model(layers=1, task="any-length", optimizer="sgd", lora=2)),
        "local": trace(["12*3", "7-9"], half_masked_model()),
    }


@pytest.fixture(scope="module")
def folder(steps, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ("llama", "grid", "local"):
        steps[name].save_html(folder / f"{name}.html")
    assert (
        run("audit", "905%37", "7+8", "--fresh", "--layers=1", "--width=32", "--html", folder / "plain.html").status
        == 0
    )
    return folder


@pytest.fixture(scope="module")
def shared_tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with (
        playwright.sync_playwright() as driver,
        contextlib.closing(driver.chromium.launch(executable_path=chromium)) as app,
    ):
        tab = app.new_page()
        tab.set_default_timeout(120_000)
        yield tab


@pytest.fixture
def visit(shared_tab, folder):
    """Opens a page at an address. A script's error fails the test."""
    errors = []

    def log(error):
        errors.append(error.stack)

    def visiting(name="plain", address="", size=PROJECTOR):
        file = (folder / f"{name}.html").as_uri()
        shared_tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        if shared_tab.url.startswith(file):  # loading it again would be slow
            shared_tab.evaluate(MOVE, f"#{address}")
        else:
            shared_tab.goto(f"{file}#{address}")
        return shared_tab

    shared_tab.on("pageerror", log)
    yield visiting
    shared_tab.remove_listener("pageerror", log)
    assert not errors


def place(tab):
    return tuple(tab.evaluate("['h1', '#pass', '#chosen .name'].map((part) => $(part).textContent)"))


def number(tab, part):
    return float(tab.text_content(part))


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def click_cell(tab, row, column, figure="#chosen", times=1):
    where = """([figure, row, column]) => {
        const heatmap = heatmaps.get($(figure)), frame = heatmap.canvas.getBoundingClientRect();
        const [x, y, width, height] = heatmap.rectangle([row, column, 1, 1]);
        return [frame.left + x + width / 2, frame.top + y + height / 2];
    }"""
    tab.mouse.click(*tab.evaluate(where, [figure, row, column]), click_count=times)


def one_of_each(step):
    """A tensor for each rule of each op."""
    return {(row.op, t.name.partition(".")[0]): (row, t) for row in step.rows for t in row.tensors if t.role != "input"}


def test_the_models_here_have_every_op(steps):
    used = {row.op for step in steps.values() for row in step.rows}
    assert used == set(RULES) == {*OPS, *OPTIMIZERS, "add", "clip"} - {"tail"}  # an audit skips no token


@pytest.mark.parametrize("name", ["llama", "grid", "local", "plain"])
def test_the_page_takes_the_same_steps_as_python_and_gets_the_ops_number(name, steps, visit):
    step, rng = steps[name], np.random.default_rng(0)
    cells = [
        (row.name, Cell(tensor, tuple(int(rng.integers(size)) for size in tensor.values.shape)))
        for row, tensor in one_of_each(step).values()
        for _ in range(3)
    ]
    found = visit(name).evaluate(
        """(cells) => cells.map(([op, name, at]) => stepsTo({ tensor: tensorOf(op, name), at }).map((step) =>
            [step.name, step.formula.map((part) => part.text ?? part).join(""), step.note, step.value]))""",
        [[op, cell.tensor.name, list(cell.at)] for op, cell in cells],
    )
    for (op, cell), theirs in zip(cells, found, strict=True):
        ours, values = steps_to(step, op, cell), cell.tensor.values
        assert theirs == [[s.name, s.formula, s.note, pytest.approx(s.value, rel=1e-4, abs=1e-7)] for s in ours]
        assert theirs[-1][-1] == pytest.approx(cell.value, abs=2e-5 * float(abs(values[np.isfinite(values)]).max()))


def test_a_click_chooses_a_cell_and_shows_its_value_gradient_arithmetic_and_inputs(steps, visit):
    tab, op = visit(address="op=blocks.0.attn_norm"), steps["plain"]["blocks.0.attn_norm"]
    click_cell(tab, 20, 30)
    assert place(tab) == ("blocks.0.attn_norm", "forward", "y[0,20,30]")
    shown = [number(tab, part) for part in ("#chosen output", "#result .value", "#partner output")]
    assert shown == pytest.approx([op["y"][0, 20, 30]] * 2 + [op["dy"][0, 20, 30]], rel=1e-4)
    assert tab.locator(".step > b").all_text_contents() == ["mean", "variance", "x_hat", "y"]
    outline = """() => {
        const heatmap = heatmaps.get($("#chosen")), [x, y, , height] = heatmap.rectangle([20, 30, 1, 1]);
        return [...heatmap.canvas.getContext("2d").getImageData(x - 2, y + height / 2, 1, 1).data];
    }"""
    assert max(tab.evaluate(outline)[:3]) < 80
    lit = tab.evaluate("inputs.map((cells) => [cells[0].tensor.name, new Slice(cells[0]).rectangles(cells)])")
    assert lit == [["x", [[20, 0, 1, 32]]], ["gain", [[30, 0, 1, 1]]], ["bias", [[30, 0, 1, 1]]]]

    terms = tab.locator(".step").first.locator("button.number")
    assert terms.count() <= 2
    tab.locator(".fold").first.click()
    assert [float(text.strip("()")) for text in terms.all_text_contents()] == pytest.approx(op["x"][0, 20], rel=1e-5)

    click_cell(tab, 9, 5, "#partner")
    assert place(tab) == ("blocks.0.attn_norm", "backward", "dy[0,9,5]")


def test_inputs_can_be_followed_back_to_a_weight(visit):
    tab = visit(address="op=blocks.0.attn_norm&cell=y[0,20,30]")
    tab.get_by_role("button", name="x[0,20,30]").click()
    assert place(tab) == ("position_embedding", "forward", "y[0,20,30]")
    tab.locator("#inputs canvas").first.click()
    assert place(tab) == ("token_embedding", "forward", "y[0,20,30]")
    press(tab, "2")
    assert re.fullmatch(r"table\[\d+,30\]", place(tab)[2]) and "weights are fresh" in tab.text_content("#steps")


def test_keys_choose_any_cell(visit):
    tab = visit(address="op=blocks.0.attn&cell=probs[0,0,7,3]")
    press(tab, "Shift+ArrowDown", "Shift+ArrowLeft", "h", "p", "Shift+T")
    assert place(tab)[2] == "masked[1,1,8,2]"
    tab.focus("#chosen .map")
    press(tab, "ArrowRight", "g")
    assert place(tab) == ("blocks.0.attn", "backward", "dscores[1,1,8,3]")
    for typed, cell, notice in [("q[9,99]", "dscores[1,1,8,3]", "outside q"), ("q:9,4", "q[1,1,9,4]", "")]:
        tab.fill("#tools input", typed)
        press(tab, "Enter")
        assert place(tab)[2] == cell and notice in tab.text_content("#notice")


def test_the_arrows_walk_the_backward_pass_in_its_order_even_after_a_click_in_the_text(visit):
    tab, walked = visit(address="op=loss"), []
    for part in ("#steps b", "#command code", "#summary"):
        tab.locator(part).first.click()
        press(tab, "ArrowRight")
        walked.append(place(tab)[:2])
    assert walked == [("loss", "backward"), ("head", "backward"), ("final_norm", "backward")]
    alt_left = "new KeyboardEvent('keydown', { key: 'ArrowLeft', altKey: true, bubbles: true, cancelable: true })"
    assert tab.evaluate(f"document.body.dispatchEvent({alt_left})") and place(tab)[0] == "final_norm"
    press(tab, "v")
    assert "dgain = sum over tokens" in tab.text_content("#reading") and "def " not in tab.text_content("#reading")
    press(tab, "Shift+V")
    tab.click("#all-ops")
    tab.get_by_role("button", name="clip update").click()
    assert place(tab) == ("clip", "update", "norm")


def test_reload_keeps_the_place_and_only_a_jump_to_an_input_adds_to_the_history(visit):
    tab = visit()
    entries = tab.evaluate("navigation.currentEntry.index")
    press(tab, "p", "h", "Shift+ArrowDown")
    assert tab.url.endswith("#op=blocks.0.attn&problem=1&head=1&cell=probs[1,1,8,6]")
    press(tab, "ArrowRight")
    tab.reload()
    assert place(tab) == ("blocks.0.attn.out", "forward", "y[1,8,0]")
    press(tab, "ArrowLeft")
    assert place(tab)[2].startswith("probs[1,1,8,")
    attention = place(tab)
    assert tab.evaluate("navigation.currentEntry.index") == entries
    press(tab, "1")
    assert place(tab) != attention
    tab.evaluate("history.back()")
    tab.wait_for_function("(name) => $('#chosen .name').textContent === name", arg=attention[2])
    assert place(tab) == attention
    assert "no op <b>" in visit(address="op=<b>&problem=9&head=x").text_content("#notice")


def test_the_command_runs_and_explains_the_chosen_number(visit):
    tab = visit(address="op=adamw&cell=new.blocks.0.attn.qkv[31,95]")
    program, *words = shlex.split(tab.text_content("#command code"))
    explained = json.loads(run(*words, "--json").out)["at"]
    assert (program, explained["cell"]) == ("tinyarith", "new.blocks.0.attn.qkv[31,95]")
    assert explained["value"] == pytest.approx(number(tab, "#chosen output"), rel=1e-5)


FAULTS = """([names, mustFit]) => names.flatMap(([op, name]) => ["arithmetic", "formula"].flatMap((view) => {
    go(cellIn(tensorOf(op, name)), { view, isPicked: false });
    const box = $(view === "formula" ? "#reading" : "#steps"), edge = (part) => part.getBoundingClientRect();
    const isCut = (part) => edge(part).right > edge(part.closest("figure, section")).right + 1
        || part.scrollWidth > edge(part).width + 1;
    const faults = {
        wide: document.documentElement.scrollWidth > innerWidth || box.scrollWidth > box.clientWidth,
        small: parseFloat(getComputedStyle(box).fontSize) < (mustFit ? 17 : 14),
        hidden: box.scrollHeight > box.clientHeight + 1,
        below: mustFit && Math.max(edge($("#result")).bottom, document.documentElement.scrollHeight) > innerHeight,
        cut: [...document.querySelectorAll(".number, output, .name, .scale span")].some(isCut),
    };
    return Object.keys(faults).filter((fault) => faults[fault]).map((fault) => `${op} ${name} ${view}: ${fault}`);
}))"""


@pytest.mark.parametrize("size", [PROJECTOR, ZOOMED, PHONE], ids=["projector", "zoomed", "phone"])
def test_the_longest_workings_are_large_and_whole(size, visit):
    longest = [
        ["blocks.0.attn_norm", "dx"],
        ["blocks.0.attn", "dqkv"],
        ["blocks.0.attn_norm", "y"],
        ["adamw", "new.head"],
    ]
    assert visit(size=size).evaluate(FAULTS, [longest, size == PROJECTOR]) == []


MAPS = """() => [...heatmaps.values()].filter(({ slice }) => slice).map((map) => ({
    scrolls: map.box.scrollWidth > map.box.clientWidth || map.box.scrollHeight > map.box.clientHeight,
    cells: [map.canvas.getBoundingClientRect().top + map.top, map.left, map.width, map.height].map(Math.round),
    font: map.font,
    hasTokens: [map.slice.rows, map.slice.columns].every(({ labels, lanes }) => !labels || lanes > 0),
}))"""


def test_on_a_projector_every_ops_maps_are_whole_level_and_legible(steps, visit):
    tab = visit(address="op=token_embedding")
    for row in (row for row in steps["plain"].rows if row.direction == "forward"):  # each shows its gradient too
        maps = tab.evaluate(MAPS)
        assert place(tab)[0] == row.name and all(each == maps[0] for each in maps)
        assert all(not each["scrolls"] and each["font"] >= 16 and each["hasTokens"] for each in maps), row.name
        press(tab, "ArrowRight")


def test_a_double_click_on_the_gradient_picks_the_cell_under_it_and_the_maps_keep_their_sides(visit):
    tab = visit(address="op=blocks.0.attn")
    click_cell(tab, 30, 20, "#partner", times=2)
    assert place(tab) == ("blocks.0.attn", "backward", "dprobs[0,0,30,20]")
    assert tab.locator("#maps .what").all_text_contents() == ["value", "gradient"]
    assert tab.evaluate("document.activeElement.closest('figure').id") == "chosen"


def test_a_gradient_is_followed_through_loss_terms_and_the_page_leads_back_to_the_book(folder, visit):
    step = trace("17+34", small_model(layers=1), loss=ROOT / "examples" / "probes.py")
    step.save_html(folder / "terms.html", book="plain.html")
    tab = visit("terms", "op=blocks.0.mlp_sum&cell=dy[0,8,3]")
    assert "dx[0,8,3] of final_norm, plus dblocks_0_mlp_sum[0,8,3] of loss.carry" in tab.text_content("#steps")
    press(tab, "2", "g", "1")
    assert place(tab) == ("blocks.0.mlp_sum", "forward", "y[0,8,3]")
    tab.get_by_role("link", name="Back to the book").press("Enter")
    tab.wait_for_url("**/plain.html*")
    assert tab.is_hidden("#book")


def test_a_tiny_result_that_float32_rounds_away_is_explained(folder, visit):
    step = trace("1+2", "tiny")
    token = int(step["loss"]["by_token"][0].argmin())
    step.save_html(folder / "trained.html", "loss", f"by_token[0,{token}]")
    assert ROUNDING.why in visit("trained").text_content("#result")
    assert ROUNDING.why in str(step["loss"].explain(f"by_token[0,{token}]"))
    assert ROUNDING.why not in visit("trained", "op=head&cell=y[0,3,1]").text_content("#result")
    assert "learned in training" in visit("trained", "op=head&cell=weight").text_content("#steps")


def test_every_token_of_a_long_text_has_its_label_once_the_maps_are_enlarged(folder, visit):
    step = trace("12345*67890", small_model(layers=1, digits="5x5", format="running"))
    step.save_html(folder / "long.html")
    tab, text = visit("long"), "".join(step.labels("T", 0))
    assert tab.evaluate(MAPS)[0]["scrolls"] is False
    press(tab, "e")
    drawn = tab.evaluate("""() => {
        const heatmap = heatmaps.get($("#chosen")), drawn = [];
        heatmap.canvas.getContext("2d").fillText = (text) => drawn.push(text);
        heatmap.paint();
        return [drawn.join(""), heatmap.height, heatmap.width, heatmap.font];
    }""")
    labels, height, width, font = drawn
    assert labels.count("^12345*67890=") == 2 and font >= 20 and height > 0.8 * font and width > 0.6 * font
    assert len(text) > 100 and tab.text_content("#tokens") == text
    tab.locator("#tokens button").last.click()
    assert place(tab)[2].startswith(f"probs[0,0,{len(text) - 1},") and tab.evaluate("$('#chosen .map').scrollTop") > 0
    tab.hover("#partner .map")
    tab.mouse.wheel(0, -9999)
    tab.wait_for_function("[...heatmaps.values()].every(({ box }) => box.scrollTop === 0)")


def test_a_scalar_is_a_number_and_padding_has_a_key(steps, visit):
    tab = visit(address="op=loss")
    assert number(tab, "#chosen output") == pytest.approx(steps["plain"].loss, rel=1e-5)
    assert tab.is_hidden("#chosen .map") and "padding" not in tab.text_content("#key")
    tab = visit(address="op=head&cell=y[1,30,0]")
    assert "padding" in tab.text_content("#key") and "token 30 is padding" in tab.text_content("#where")


def test_a_page_that_was_cut_says_so_and_still_explains_the_cell_that_it_was_made_for(folder, visit, monkeypatch):
    monkeypatch.setattr(page, "MOST_NUMBERS", 0)
    trace("1+2", small_model(layers=1, width=40)).save_html(folder / "cut.html", "blocks.0.mlp.down", "y[0,3,1]")
    tab = visit("cut")
    assert "sum over i of x[0,3,i] * weight[i,1]" in tab.text_content("#steps")
    press(tab, "Shift+ArrowDown")
    assert "too large" in tab.text_content("#steps")


def test_it_works_in_a_notebooks_sealed_frame(steps, folder, visit):
    (folder / "notebook.html").write_text(steps["plain"]["blocks.0.attn_sum"]._repr_html_(), encoding="utf-8")
    frame = visit("notebook").frames[1]
    frame.click("#next")
    assert place(frame)[:2] == ("blocks.0.attn_sum", "backward")
    assert frame.text_content("#command code").startswith('step["blocks.0.attn_sum"].explain("dstream[')
