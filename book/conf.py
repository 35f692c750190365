"""Sphinx's settings."""

import base64
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docutils import nodes

project = html_title = "tinyarith"
extensions = ["myst_nb", "book.passages"]
exclude_patterns = ["notebooks/*.ipynb"]
templates_path = ["templates"]
smartquotes = False  # which would turn the -- of a flag into a dash
highlight_language = "none"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # runs.py has done that
nb_code_prompt_show, nb_code_prompt_hide = "Show the code that draws this", "Hide the code"

# MathJax in one file, with its letters as shapes: a page opened from disk may not be allowed to load fonts.
mathjax_path = "tex-svg-full.js"
mathjax3_config = {"options": {"enableMenu": False}}
_mathjax = Path(find_spec("sphinx-mathjax-offline").origin).parent / "static" / "mathjax" / mathjax_path

html_theme = "furo"
html_static_path = ["static", str(_mathjax)]
html_css_files, html_js_files = ["book.css"], ["book.js"]
html_copy_source = html_show_copyright = html_use_index = False


def _mark_predictions(app: Any, page: nodes.document) -> None:
    for quotation in page.findall(nodes.block_quote):
        if quotation.astext().startswith("Predict."):
            quotation["classes"].append("predict")


def _split_formulas(app: Any, page: nodes.document) -> None:
    r"""Formulas that stand side by side, with \qquad between them, wrap on a narrow screen."""
    for formula in list(page.findall(nodes.math_block)):
        parts = formula.astext().split(r"\qquad")
        are_whole = all(x.count("{") == x.count("}") and x.count(r"\left") == x.count(r"\right") for x in parts)
        if len(parts) > 1 and are_whole and r"\begin" not in formula.astext():
            blocks = [nodes.math_block(part, part.strip(), **formula.attributes) for part in parts]
            formula.replace_self(nodes.container("", *blocks, classes=["formulas"]))


def _tie_punctuation(app: Any, page: nodes.document) -> None:
    """Or a line could start with the full stop that follows a formula."""
    for formula in list(page.findall(nodes.math)):
        after = formula.next_node(descend=False, siblings=True)
        if isinstance(after, nodes.Text) and after.startswith(tuple(".,:;?)")):
            formula.parent[formula.parent.index(formula) + 1] = nodes.Text(after[1:])
            formula.replace_self(nodes.inline("", "", formula.deepcopy(), nodes.Text(after[0]), classes=["tied"]))


def _embed_downloads(app: Any, name: str, template: str, context: dict[str, Any], page: Any) -> None:
    """From disk, a browser shows a text file that it was asked to save. It does save one that is inside the link."""

    def embedded(match: re.Match[str]) -> str:
        (file,) = (Path(app.srcdir, file) for file, (_, copy) in app.env.dlfiles.items() if str(copy) == match[1])
        data = base64.b64encode(file.read_bytes()).decode()
        return f'download="{file.name}" href="data:application/octet-stream;base64,{data}"'

    if "body" in context:
        context["body"] = re.sub(
            r'download="" href="[./]*_downloads/([^"]+)(?<!\.safetensors)"', embedded, context["body"]
        )


def setup(app: Any) -> None:
    app.connect("html-page-context", _embed_downloads)
    for change in (_mark_predictions, _split_formulas, _tie_punctuation):
        app.connect("doctree-read", change)
