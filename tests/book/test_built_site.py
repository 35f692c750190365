"""The book that `python -m book` last built, opened from disk in Chromium at a phone's width."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
from PIL import Image, ImageStat

from tests.page.conftest import chromium  # noqa: F401
from tests.page.test_firefox import firefox  # noqa: F401
from tests.support import ROOT

pytestmark = [pytest.mark.book, pytest.mark.browser]

SITE, WIDTH = ROOT / "build" / "book", 390
LESSONS = sorted(path.stem for path in ROOT.glob("lessons/[0-9][0-9]_*.py"))
PROSE = [path for folder in ("docs", "lessons", "lessons/solutions") for path in sorted(ROOT.glob(f"{folder}/*.md"))]
PROSE += sorted(ROOT.glob("projects/*/brief.md"))
PAGES = ["index", "interactive", "README", *(path.relative_to(ROOT).with_suffix("").as_posix() for path in PROSE)]

SETTLED = "Promise.resolve(window.MathJax?.startup.promise).then(() => new Promise(requestAnimationFrame))"
# Blocks whose contents pass their own edge or the screen's, with nothing to say so; and formulas shrunk too far.
CUT_OFF = """[...document.querySelectorAll("article :is(pre, p, div)")]
    .filter((x) => !x.closest(".wide") && x.checkVisibility())
    .filter((x) => x.scrollWidth > x.clientWidth + 2 || x.getBoundingClientRect().right > innerWidth)
    .map((x) => x.textContent.slice(0, 80))
    .concat([...document.querySelectorAll("mjx-container > svg")]
        .filter((x) => x.getBoundingClientRect().width < 0.7 * x.width.baseVal.value)
        .map((x) => x.parentNode.textContent))"""
# The text of what was aimed at, if that is what a finger on it would touch.
LANDED_ON = """[...document.querySelectorAll(":target")].filter((x) => {
    const { left, top } = x.getBoundingClientRect();
    return x.contains(document.elementFromPoint(left + 20, top + 8));
}).map((x) => x.textContent).join()"""


@pytest.fixture(scope="module")
def visit(chromium):  # noqa: F811
    assert SITE.is_dir(), "build the book first: python -m book"
    with chromium.new_context(viewport={"width": WIDTH, "height": 844}, offline=True) as context:
        page, trouble = context.new_page(), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("requestfailed", lambda request: trouble.append(request.url))

        def visiting(name):
            trouble.clear()
            page.goto(f"{SITE.as_uri()}/{name}.html")
            page.evaluate(SETTLED)
            assert trouble == []
            return page

        yield visiting


def assert_reads_well(page):
    assert page.locator(".math mjx-container").count() == page.locator(".math").count()
    assert page.locator("[data-mml-node=merror], [data-mml-node=mtext][fill=red]").count() == 0, "bad LaTeX"
    assert page.evaluate("document.documentElement.scrollWidth") == WIDTH
    page.evaluate("document.querySelectorAll('article details').forEach((fold) => (fold.open = true))")
    assert page.evaluate(CUT_OFF) == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_typeset_and_fits_a_phone(visit, name):
    assert_reads_well(visit(name))


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_its_output_and_pictures(visit, name):
    page = visit(f"lessons/{name}")
    assert not page.get_by_text("was not run for this build").count()
    assert page.locator(".predict.covering").count() == page.get_by_text("Predict.", exact=True).count() > 0
    assert not page.locator("article details :is(img, strong)").count(), "a picture or a term is folded away"
    assert page.locator(".cell_output pre").count() and page.locator(".cell_output img").count()
    names = re.findall(r'show\(.*"(.+)"\)', (ROOT / "lessons" / f"{name}.py").read_text("utf-8"))
    assert len(set(names)) == len(names), "as a script, it would save one picture over another"
    assert page.get_by_role("heading", name="Take it with you").is_visible()
    assert_reads_well(page)


def follow(page, link):
    with page.expect_navigation():
        link.click()
    page.evaluate(SETTLED)


def bring_up(page, element):
    element.evaluate("(x) => scrollBy(0, x.getBoundingClientRect().top - 150)")
    page.evaluate(SETTLED)


def test_nothing_below_a_prediction_can_be_read_until_it_is_asked_for_or_scrolled_to(visit):
    page = visit("lessons/21_any_length")

    def shows_the_result_of(prediction):
        top = prediction.evaluate("(x) => x.getBoundingClientRect().bottom") + 110  # under the sheet's own words
        below = page.screenshot(clip=dict(x=0, y=max(top, 110), width=WIDTH, height=844))
        return ImageStat.Stat(Image.open(io.BytesIO(below)).convert("L")).extrema[0][0] < 150

    lifts = (
        lambda: prediction.get_by_role("button", name="Show the result").press("Enter"),
        lambda: page.keyboard.press("PageDown"),
        lambda: prediction.evaluate("(x) => scrollBy(0, x.getBoundingClientRect().bottom - 50)"),
    )
    for prediction, lift in zip(page.locator(".predict").all(), lifts, strict=False):
        bring_up(page, prediction)
        assert not shows_the_result_of(prediction)
        lift()
        page.evaluate(SETTLED)
        assert shows_the_result_of(prediction)


def test_a_picture_can_be_enlarged_and_a_wrapped_result_lined_up(visit):
    page = visit("lessons/19_when_training_goes_wrong")
    page.get_by_role("button", name="Show all results").click()
    page.get_by_role("button", name="Picture: sweep").click()
    assert page.locator("dialog img").bounding_box()["width"] > 2 * WIDTH
    page.keyboard.press("Escape")
    table = page.locator(".cell_output", has_text="at step 30")
    wrapped = table.bounding_box()["height"]
    table.get_by_role("button", name="Line up the columns").click()
    assert table.bounding_box()["height"] < 0.7 * wrapped


def test_back_returns_to_the_same_place_with_the_same_things_open(visit):
    page = visit("lessons/07_layer_norm")
    page.get_by_role("button", name="Show the result").first.click()
    page.locator("article summary").press("Enter")
    source = page.get_by_role("link", name="ops/layer_norm.py")
    bring_up(page, source)
    place = source.bounding_box()
    follow(page, source)
    assert "def backward" in page.locator("article pre").inner_text()
    page.go_back()
    page.evaluate(SETTLED)
    assert source.bounding_box() == pytest.approx(place, abs=2)
    assert page.get_by_text("Hide the code").is_visible()
    assert page.locator(".predict button").all_inner_texts()[:2] == ["Cover the result", "Show the result"]


def test_paper_gets_every_result_and_no_controls(visit):
    page = visit("lessons/03_embeddings")
    page.emulate_media(media="print")
    controls = page.locator(".skip-to-content:visible, .predict button:visible").count()
    sheet = page.locator(".predict").first.evaluate("(x) => getComputedStyle(x, '::after').display")
    page.emulate_media(media="null")
    assert (controls, sheet) == (0, "none")


def test_notebook_script_and_download_save_files(visit):
    def saved(page, link):
        with page.expect_download() as download:
            page.get_by_role("link", name=link, exact=True).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    page = visit("lessons/07_layer_norm")
    name, notebook = saved(page, "Notebook")
    assert name == "07_layer_norm.ipynb" and json.loads(notebook)["cells"][0]["source"][0].startswith("# Lesson 7")
    assert saved(page, "Script") == ("07_layer_norm.py", (SITE / "lessons/07_layer_norm.py").read_bytes())
    page = visit("lessons/capstone")
    follow(page, page.get_by_role("link", name="one_file_skeleton.py"))
    assert saved(page, "Download") == ("one_file_skeleton.py", (ROOT / "lessons/one_file_skeleton.py").read_bytes())


def test_the_first_pages_commands_need_only_the_books_folder(visit, tmp_path):
    text = visit("index").locator("article").inner_text()
    shutil.unpack_archive(SITE / re.search(r"pip install (\S+\.whl)", text)[1], tmp_path / "installed", "zip")
    assert sorted(path.stem for path in (SITE / re.search(r"jupyter notebook (\w+)", text)[1]).iterdir()) == LESSONS

    def python(*words):  # -S, or an editable install could supply whatever the wheel lacks
        path = os.pathsep.join([str(tmp_path / "installed"), *(x for x in sys.path if "-packages" in x)])
        options = dict(cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
        return subprocess.run([sys.executable, "-SB", *words], **options)

    assert "408" in python("-m", "tinyarith", "ask", "12*34").stdout
    assert python(SITE / re.search(r"python (\S+) my_gpt.py", text)[1], SITE / "lessons/one_file.py").returncode == 0
    assert "not started" in python(SITE / "projects/mark.py", "parity", SITE / "projects/parity/starter.py").stdout
    assert not list(SITE.rglob("for-teachers"))


def test_the_capstones_solution_stands_last_among_the_solutions(visit):
    links = visit("index").locator(".sidebar-tree a").evaluate_all("(links) => links.map((x) => x.pathname)")
    assert "/solutions/" in links[links.index(next(x for x in links if x.endswith("one_file.py.html"))) - 1]


@pytest.mark.parametrize(
    "words, lesson, passage",
    [("attention", "Lesson 9", "That is attention"), ("semilogy layers growing", "Lesson 7", "semilogy(layers")],
)
def test_search_lands_on_the_passage_even_under_a_sheet_or_in_a_fold(visit, words, lesson, passage):
    page = visit("search")
    page.get_by_label("Words to find").fill(words)
    follow(page, page.get_by_role("button", name="Search"))
    shelves = page.locator("#search-results h2").all_inner_texts()
    assert shelves[0] == "Lessons" and "Solutions" not in shelves[:-1]
    first = page.locator("#search-results a").first
    assert first.inner_text().startswith(lesson)
    follow(page, first)
    assert passage in page.evaluate(LANDED_ON)


def test_the_glossary_lands_on_the_definition(visit):
    page = visit("lessons/glossary")
    assert page.locator("article li a[href$='.html']").evaluate_all("(x) => x.map((a) => a.parentNode.innerText)") == []
    follow(page, page.locator("li", has=page.get_by_text("KV cache", exact=True)).get_by_role("link").first)
    assert "what is called a KV cache" in " ".join(page.evaluate(LANDED_ON).split())


def test_firefox_lands_on_a_passage_fits_it_and_saves_a_notebook(firefox, tmp_path):  # noqa: F811
    def value_of(expression):
        return firefox.execute_script(f"return {SETTLED}.then(() => {expression})", sandbox=None)

    firefox.set_prefs({"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)})
    firefox.set_window_rect(width=WIDTH, height=844)  # or the least that it allows
    firefox.navigate(f"{SITE.as_uri()}/search.html?q=exploding+gradient")
    firefox.find_element("css selector", "#search-results a").click()
    assert "exploding gradients" in value_of(LANDED_ON) and value_of(CUT_OFF) == []
    firefox.find_element("link text", "Notebook").click()
    saved, deadline = tmp_path / "07_layer_norm.ipynb", time.monotonic() + 60
    while not (saved.exists() and saved.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert saved.read_bytes() == (SITE / "notebooks" / saved.name).read_bytes()


@pytest.mark.parametrize("link, shown", [("Open the explorer", "Work it out"), ("Open the audit", "blocks.0.attn")])
def test_the_explorer_and_the_audit_open(visit, link, shown):
    page = visit("interactive")
    page.get_by_role("link", name=link).click()
    page.get_by_text(shown).first.wait_for(state="attached")
    if "audit" in link:
        follow(page, page.get_by_role("link", name="Back to the book"))
        assert page.get_by_role("link", name=link).is_visible()
