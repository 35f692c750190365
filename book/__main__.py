"""Build the lessons and the manual into a web site, build/book, which opens from disk and needs no network."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import tinyarith
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.errors import InputError, TinyarithError

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ("sphinx", "myst_nb", "furo", "sphinx-mathjax-offline", "jupytext", "nbclient", "ipykernel", "setuptools")
AUDITED = "905%37"


def build_parser() -> Parser:
    parser = Parser("python -m book", __doc__)
    only = "run no lessons but these; the rest have output only if a run of the same code is kept"
    parser.add_argument("--only", type=int, nargs="*", metavar="N", help=only)
    parser.add_argument("--rerun", action="store_true", help="run a lesson even if a run of the same code is kept")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="lessons to run at once (default: 2)")
    return parser


def command(args: Arguments) -> None:
    if missing := [tool for tool in TOOLS if not find_spec(tool)]:
        raise InputError(f'the book needs {", ".join(missing)}: pip install -e ".[book]"')
    if args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}")
    site = build(ROOT, args.only, args.rerun, args.jobs)
    print(f"Open {(site / 'index.html').as_uri()}")


def build(root: Path, only: list[int] | None = None, rerun: bool = False, jobs: int = 1) -> Path:
    from sphinx.cmd.build import build_main

    from book import kit, links, pages, runs

    lessons = runs.lessons_in(root)
    if unknown := set(only or ()) - {lesson.number for lesson in lessons}:
        raise InputError(f"there is no lesson {min(unknown)}: they go from 1 to {lessons[-1].number}")
    chosen = [lesson for lesson in lessons if only is None or lesson.number in only]
    runs.run_all([lesson for lesson in chosen if rerun or not lesson.kept_run()], jobs)

    work, site = root / "build" / "book-work", root / "build" / "book"
    shutil.rmtree(work, ignore_errors=True)
    pages.write_all(root, lessons, work / "pages")
    options = ["--quiet", "--fail-on-warning", "--doctree-dir", work / "trees", "--conf-dir", Path(__file__).parent]
    if build_main([str(word) for word in (*options, work / "pages", work / "site")]):
        raise TinyarithError("the book was not built, because of the warnings above")
    kit.add_to(work / "site", root, work / "pages" / "notebooks")
    _tinyarith("explore", "--out", work / "site" / "explore.html")
    to_explain = f'tinyarith audit "{AUDITED}" --op ', ' --at "', '"'
    tinyarith.trace(AUDITED).save_html(work / "site" / "audit.html", command=to_explain, book="interactive.html")
    if faults := links.faults_in(work / "site"):
        raise TinyarithError("\n".join(["the book was not built, because of these links:", *faults]))

    shutil.rmtree(site, ignore_errors=True)  # only now, so that a failed build leaves the last good one
    (work / "site").rename(site)
    shutil.rmtree(work)
    return site


def _tinyarith(*words: str | Path) -> None:
    ran = subprocess.run([sys.executable, "-m", "tinyarith", *words], cwd=ROOT, capture_output=True, text=True)
    if ran.returncode:
        raise TinyarithError(f"the book was not built, because `{words[0]}` failed: {ran.stderr}")


if __name__ == "__main__":
    sys.exit(run_command(build_parser(), command, None))
