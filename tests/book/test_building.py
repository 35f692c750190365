"""The book's machinery, on a course of one small lesson."""

import shutil

import pytest

pytest.importorskip("jupytext", reason='the book\'s tools are missing: pip install -e ".[book]"')

from book import lesson_pages, links, runs
from book.__main__ import build
from tests.support import ROOT
from tinyarith.errors import TinyarithError

pytestmark = pytest.mark.book

LESSON = """\
# %% [markdown]
# # Lesson 1: Small
#
# > **Predict.** What is six sevens?

# %%
answer = 6 * 7
print("it is", answer)

# %% [markdown]
# Just so.
#
# ## Exercises
#
# 1. Read `tinyarith/op.py`, and
#    [this](01_small.py) again.
#
# See [the solutions](solutions/01_small.md).
"""
FILES = {
    "lessons/01_small.py": LESSON,
    "lessons/solutions/01_small.md": "# Solutions\n\n## 1. Next\n\n```python\nprint('then', answer + 1)\n```\n",
    "tinyarith/op.py": "x = 1\n",
    "checkpoints/model.safetensors": "",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


def lesson_in(root):
    return runs.lessons_in(root)[0]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("course"), FILES)
    lesson_in(root).run()
    return root


@pytest.fixture
def course(ran, tmp_path):
    return shutil.copytree(ran, tmp_path / "course")


def test_a_page_has_its_output_and_links_and_a_solution_its_question(course):
    page, solutions = lesson_pages.pages_of(lesson_in(course))
    _, code, prose = page.cells
    assert code.outputs[0].text == "it is 42\n" and "[`tinyarith/op.py`](../tinyarith/op.py)" in prose.source
    assert "## 1. Next\n\n> Read `tinyarith/op.py`, and\n> [this](../01_small.py) again.\n" in solutions.cells[0].source
    assert solutions.cells[1].outputs[0].text == "then 43\n"


def test_the_notebook_to_download_gives_nothing_away(course):
    *_, code, prose = lesson_pages.to_download(lesson_in(course)).cells
    assert code.outputs == [] and prose.source.endswith("See the solutions (in the book).")


@pytest.mark.parametrize(
    "name, old, new, is_kept",
    [
        ("lessons/01_small.py", "Just so", "Quite", True),
        ("lessons/01_small.py", "6 * 7", "6 * 8", False),
        ("lessons/solutions/01_small.md", "+ 1", "+ 2", False),
        ("tinyarith/op.py", "1", "2", False),
        ("checkpoints/model.safetensors", "", "other", False),
    ],
)
def test_a_run_is_shown_only_while_what_it_ran_is_the_same(course, name, old, new, is_kept):
    page, _ = lesson_pages.pages_of(lesson_in(write(course, {name: FILES[name].replace(old, new)})))
    assert bool(page.cells[1].outputs) == is_kept
    assert (lesson_pages.NOT_RUN in page.cells[0].source) != is_kept


@pytest.mark.parametrize("line", ["assert answer == 41", "import warnings; warnings.warn('overflow')"])
def test_a_lesson_that_fails_or_warns_stops_the_build(course, line, capsys):
    write(course, {"lessons/01_small.py": f"{LESSON}\n# %%\n{line}\n"})
    with pytest.raises(TinyarithError, match=r"01_small\.py"):
        build(course)
    assert line in capsys.readouterr().err and not lesson_in(course).kept_run()


def test_a_broken_link_stops_the_build_and_spares_the_last_book(course, capfd):
    pages = ("README", "lessons/README", "checkpoints/README", *(f"docs/{x.stem}" for x in ROOT.glob("docs/*.md")))
    write(course, {f"{page}.md": "# A page\n" for page in pages} | {"build/book/index.html": "the last"})
    write(
        course,
        {"docs/api.md": "# A page\n\n[a](nowhere.md) [b](../README.md#no-heading) [c]\n\n[c]: ../lessons/01_small.py"},
    )
    with pytest.raises(TinyarithError, match="warnings"):
        build(course)
    said = capfd.readouterr().err
    assert "nowhere.md" in said and "no-heading" in said and "01_small" not in said
    assert (course / "build/book/index.html").read_text() == "the last"


def test_the_built_site_is_searched_for_broken_links_and_for_the_network(tmp_path):
    good = '<a href="b/c.html#here"></a> <a href="https://example.org"></a> <a href="#"></a> <img src="data:,">'
    bad = '<a href="b/c.html#there"></a> <img src="gone.png"> <script src="//example.org/x.js"></script>'
    assert links.faults_in(write(tmp_path, {"a.html": good + bad, "b/c.html": '<p id="here">'})) == [
        "a.html: b/c.html#there leads to no such heading",
        "a.html: gone.png leads to no file",
        "a.html: //example.org/x.js is loaded from the network",
    ]
