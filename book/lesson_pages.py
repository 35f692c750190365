"""A lesson as a page of the book, as a page of solutions, and as a notebook to download."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_markdown_cell, new_notebook

from book.runs import Lesson

NOT_RUN = "```{warning}\nThis lesson was not run for this build of the book, so its results are missing.\n```"
INSTALL = "This notebook needs the `tinyarith` package. The first page of the book says how to install it."
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def pages_of(lesson: Lesson) -> tuple[NotebookNode, NotebookNode]:
    """The lesson and its solutions, with their output."""
    cells, solutions, run = lesson.cells(), lesson.solution_cells(), lesson.kept_run()
    code = [cell for cell in cells + solutions if cell.cell_type == "code"]
    for cell, outputs in zip(code, run.outputs, strict=True) if run else ():
        cell.outputs = from_dict(outputs)
    for cell in code:
        if pictures := re.findall(r'(?m)^show\((?:.*"(.+)"\))?', cell.source):  # as in a terminal, it is not listed
            cell.metadata.tags = ["hide-input"]
            cell.metadata.mystnb = {"image": {"alt": f"Picture: {', '.join(pictures).replace('-', ' ')}"}}

    title, _, opening = cells[0].source.partition("\n")
    cells[0].source = "\n\n".join([title, _tools(lesson), *[NOT_RUN] * (not run), opening])
    _repeat_the_questions(cells, solutions)
    solutions.append(new_markdown_cell(f"[Back to lesson {lesson.number}](../{lesson.script.name})"))
    return _notebook(list(_with_links_to_source(cells, lesson.root))), _notebook(solutions)


def to_download(lesson: Lesson) -> NotebookNode:
    """Without output, which would give the predictions away, and without links to files that it leaves behind."""
    cells = lesson.cells()
    for cell in (cell for cell in cells if cell.cell_type == "markdown"):
        cell.source = re.sub(r"\[([^\[\]`]+)\]\((?!https?:)[^)\s]+\)", r"\1 (in the book)", cell.source)
    return _notebook([cells[0], new_markdown_cell(INSTALL), *cells[1:]])


def _tools(lesson: Lesson) -> str:
    links = [
        f"{{download}}`Notebook </notebooks/{lesson.script.stem}.ipynb>`",
        f"{{download}}`Script </lessons/{lesson.script.name}>`",
    ]
    for name, page in (("Solutions", f"solutions/{lesson.solutions.name}"), ("Glossary", "glossary.md")):
        if (lesson.script.parent / page).exists():
            links.append(f"[{name}]({page})")
    return "\n".join(["```{container} tools", *links, "```"])


def _with_links_to_source(cells: list[NotebookNode], root: Path) -> Iterator[NotebookNode]:
    """To each file of the package that the prose names, and to each that a cell is the first to import."""

    def link(path: str) -> str:
        return f"[`{path}`](../{path})" if (root / path).exists() else f"`{path}`"

    seen = {"tinyarith/lesson.py"}
    for cell in cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(?<!\[)`(tinyarith/[\w./]+)`", lambda match: link(match[1]), cell.source)
        yield cell
        if cell.cell_type == "code" and (new := [path for path in _imports(cell.source, root) if path not in seen]):
            seen.update(new)
            links = ", ".join(f"[{path.removeprefix('tinyarith/')}](../{path})" for path in dict.fromkeys(new))
            yield new_markdown_cell(f"```{{container}} source\nSource: {links}\n```")


def _imports(code: str, root: Path) -> Iterator[str]:
    for line in ast.walk(ast.parse(code)):
        if isinstance(line, ast.ImportFrom) and line.module.startswith("tinyarith."):
            module = line.module.replace(".", "/")
            paths = (f"{module}.py", *(f"{module}/{imported.name}.py" for imported in line.names))
            yield from (path for path in paths if (root / path).is_file())


def _repeat_the_questions(cells: list[NotebookNode], solutions: list[NotebookNode]) -> None:
    prose = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    exercises = re.sub(r"\]\((?!https?:)", "](../", prose.partition("## Exercises")[2])  # one folder further down
    for number, question in re.findall(r"(?m)^(\d+)\. (.*(?:\n+ +.*)*)", exercises):
        quoted = "\n".join(f"> {line.removeprefix('   ')}" for line in question.split("\n"))
        for cell in (cell for cell in solutions if cell.cell_type == "markdown"):
            if heading := re.search(rf"(?m)^## {number}\. .*", cell.source):
                cell.source = f"{cell.source[: heading.end()]}\n\n{quoted}\n{cell.source[heading.end() :]}"


def _notebook(cells: list[NotebookNode]) -> NotebookNode:
    language = {"name": "python", "pygments_lexer": "python", "file_extension": ".py"}
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": language})
