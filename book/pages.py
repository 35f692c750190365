"""The folder that Sphinx reads. It is laid out as the repository is, so that a page's relative links still hold."""

import os
import re
import shutil
from pathlib import Path

import nbformat

from book import kit, lesson_pages
from book.runs import Lesson

FRONT = Path(__file__).parent / "front"  # the book's own pages, which stand at the top of the site
COURSE = ("lessons/*.md", "projects/README.md", "projects/*/brief.md")  # in the contents, these follow the lessons
PROSE = ("README.md", "CHANGELOG.md", "checkpoints/README.md", "docs/*.md", *COURSE)
LISTED = {".py": "python", ".cu": "cuda", ".cuh": "cuda", ".js": "javascript", "": "text"}
OUTSIDE_THE_CONTENTS = "---\norphan: true\nnosearch: true\n---\n\n"


def write_all(root: Path, lessons: list[Lesson], folder: Path) -> None:
    pages = Pages(root, lessons, folder)
    found = (path.relative_to(root).as_posix() for pattern in COURSE for path in sorted(root.glob(pattern)))
    course = [name for name in found if name != "lessons/README.md"]  # which comes before the lessons
    for path in FRONT.glob("*.md"):
        text = path.read_text("utf-8").replace("@WHEEL", kit.WHEEL).replace("@COURSE_PAGES", "\n".join(course))
        pages.write(root / path.name, text)
    for path in (path for pattern in PROSE for path in root.glob(pattern)):
        pages.write(path, path.read_text("utf-8"))
    for lesson in lessons:
        page, solutions = lesson_pages.pages_of(lesson)
        pages.write_notebook(lesson.script, page)
        if lesson.solutions.exists():
            pages.write_notebook(lesson.solutions, solutions)
        shutil.copy(lesson.script, pages.place(lesson.script))
        nbformat.write(
            lesson_pages.to_download(lesson), pages.place(root / "notebooks" / f"{lesson.script.stem}.ipynb")
        )


class Pages:
    """Writes pages, and brings along whatever they link to: a picture, a listing of a source file, a folder."""

    def __init__(self, root: Path, lessons: list[Lesson], folder: Path) -> None:
        self.root, self.folder = root, folder
        self.notebooks = {path for lesson in lessons for path in (lesson.script, lesson.solutions)}
        self.prose = {path for pattern in PROSE for path in root.glob(pattern)}
        self.brought: set[Path] = set()

    def place(self, path: Path) -> Path:
        place = self.folder / path.relative_to(self.root)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def write(self, path: Path, markdown: str) -> None:
        self.place(path).write_text(self._relinked(markdown, path.parent), "utf-8")

    def write_notebook(self, path: Path, notebook: nbformat.NotebookNode) -> None:
        for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
            cell.source = self._relinked(cell.source, path.parent)
        nbformat.write(notebook, self.place(path.with_suffix(".ipynb")))

    def _relinked(self, markdown: str, here: Path) -> str:
        def relink(match: re.Match[str]) -> str:
            target = Path(os.path.normpath(here / match[0]))
            if not (target.is_relative_to(self.root) and target.exists()):
                return match[0]  # Sphinx will report it, if it is a link at all
            return Path(os.path.relpath(self._page_for(target), here)).as_posix()

        # As [words](target), or as the line that defines a link: [label]: target
        return re.sub(r"(?m)(?:(?<=\]\()|(?<=\]: ))[\w./-]+(?=[)#]|$)", relink, markdown)

    def _page_for(self, target: Path) -> Path:
        if target in self.notebooks:
            return target.with_suffix(".ipynb")
        if target in self.prose:
            return target
        if target == self.root / "lessons" / "solutions":
            return self.root / "solutions.md"
        is_listed = target.is_file() and target.suffix in LISTED
        page = target / "index.md" if target.is_dir() else Path(f"{target}.md") if is_listed else target
        if target in self.brought:
            return page
        self.brought.add(target)
        name = target.relative_to(self.root).as_posix()
        if target.is_dir():
            files = sorted(path.name for path in target.iterdir() if not path.name.startswith(("_", ".")))
            self.write(page, f"{OUTSIDE_THE_CONTENTS}# `{name}/`\n\n" + "".join(f"- [`{x}`]({x})\n" for x in files))
        elif target.suffix == ".md":
            self.write(page, OUTSIDE_THE_CONTENTS + target.read_text("utf-8"))
        else:
            shutil.copy(target, self.place(target))
        if is_listed:
            listing = f"```{{literalinclude}} {target.name}\n:language: {LISTED[target.suffix]}\n```\n"
            self.write(page, f"{OUTSIDE_THE_CONTENTS}# `{name}`\n\n{{download}}`Download <{target.name}>`\n\n{listing}")
        return page
