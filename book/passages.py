"""A Sphinx extension that gives each paragraph, row and listing an address, for search and the glossary to lead to."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from docutils import nodes

from tinyarith.lesson import plain_formula

KINDS = (nodes.title, nodes.paragraph, nodes.row, nodes.literal_block)
WITHOUT_PASSAGES = {"tools", "source"}  # classes of the links that the book adds


class Passage(NamedTuple):
    anchor: str
    kind: str  # title, paragraph, row or literal_block
    heading: str
    text: str
    terms: list[str]  # what it has in bold


def _text_of(node: nodes.Node) -> str:
    if isinstance(node, nodes.math):
        return plain_formula(node.astext())
    if isinstance(node, nodes.Text):
        return node.astext()
    return (" | " if isinstance(node, nodes.row) else "").join(map(_text_of, node.children))


def _passage_nodes(parent: nodes.Element) -> list[nodes.Element]:
    if isinstance(parent, nodes.Text) or WITHOUT_PASSAGES & set(parent["classes"]):
        return []
    return [parent] if isinstance(parent, KINDS) else [x for child in parent.children for x in _passage_nodes(child)]


def _collect(app: Any, page: nodes.document) -> None:
    settings = app.env.metadata[app.env.docname]
    if "nosearch" in settings:
        return
    settings["nosearch"] = True  # Sphinx's own index knows only whole pages, so we spare it the work
    passages, heading = [], ""
    for number, node in enumerate(_passage_nodes(page)):
        text = " ".join(_text_of(node).split())
        heading = text if isinstance(node, nodes.title) else heading
        node["ids"].append(f"p{number}")
        terms = [" ".join(bold.astext().lower().split()) for bold in node.findall(nodes.strong)]
        passages.append(Passage(f"p{number}", node.tagname, heading, text, terms))
    app.env.passages[app.env.docname] = passages


def _aim_the_glossary(app: Any, page: nodes.document, name: str) -> None:
    """An entry's link leads to where the lesson has the term in bold, or else to where it first uses it."""
    for entry in page.findall(nodes.list_item) if name == "lessons/glossary" else ():
        terms = [" ".join(bold.astext().lower().split()).removesuffix("s") for bold in entry.findall(nodes.strong)]
        for link in entry.findall(nodes.reference):
            passages = app.env.passages.get(f"lessons/{link.get('refuri', '').removesuffix('.html')}", [])
            places = [
                *(x for term in terms[:1] for x in passages if term in x.terms or f"{term}s" in x.terms),
                *(x for term in terms for x in passages if x.kind == "paragraph" and term in x.text.lower()),
            ]
            if places:
                link["refuri"] += f"#{places[0].anchor}"


def _write_index(app: Any, error: Exception | None) -> None:
    """As a script, since a page that is opened from disk may not read any other kind of file."""
    index = json.dumps(dict(sorted(app.env.passages.items())), separators=(",", ":"))
    Path(app.outdir, "passages.js").write_text(f"const PASSAGES = {index};\n", "utf-8")


def setup(app: Any) -> None:
    app.connect("builder-inited", lambda app: setattr(app.env, "passages", {}))
    app.connect("doctree-read", _collect)
    app.connect("doctree-resolved", _aim_the_glossary)
    app.connect("build-finished", _write_index)
