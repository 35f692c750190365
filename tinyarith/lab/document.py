"""A page that is written as Markdown, and can be rendered as HTML. A user's text is escaped, so it stays text."""

import base64
import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt

_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
    "<style>:root{color-scheme:light dark;--blue:#1f5fa8}@media(prefers-color-scheme:dark){:root{--blue:#8ab8f0}}"
    "body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem;overflow-wrap:break-word}"
    "h2{margin-top:3rem;padding-top:1rem;border-top:2px solid var(--blue);line-height:1.25}"
    "img{max-width:100%}a{color:var(--blue)}th{background:#5b8fd024}"
    "table{display:block;overflow-x:auto;margin:1rem 0;border-collapse:collapse;font-size:15px}"
    "td,th{border-bottom:1px solid #8886;padding:.3rem .7rem;text-align:left;vertical-align:top}"
    "@media(max-width:40rem){table{font-size:13px}td,th{padding:.3rem .2rem}}</style>\n"
)


class Markup(str):
    """Text that is Markdown already, and so is not escaped again."""


def inline(*spans: str) -> Markup:
    """Join the spans into one line of Markdown, escaping each that is plain text."""
    return Markup("".join(span if isinstance(span, Markup) else _escape(span) for span in spans))


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<|&#$]", r"\\\g<0>", re.sub(r"[^\S\N{NO-BREAK SPACE}]+", " ", text))


def bold(words: str) -> Markup:
    return Markup(f"**{inline(words.strip())}**")


def link(words: str, address: str) -> Markup:
    return Markup(f"[{inline(words)}]({quote(address, safe='/:#?=&%')})")


def anchor(heading: str) -> str:
    """The id that GitHub and the book give to this heading."""
    return re.sub(r"[^\w -]", "", " ".join(heading.lower().split())).replace(" ", "-")


class Document:
    def __init__(self, title: str) -> None:
        self.title, self.blocks = title, [f"# {inline(title)}"]

    def heading(self, text: str) -> None:
        self.blocks.append(f"## {inline(text)}")

    def paragraph(self, *spans: str) -> None:
        # A backslash keeps an opening such as "1.", "-" or "~~~" from starting a list or a block of code.
        self.blocks.append(re.sub(r"^(\d+(?=[.)])|(?=[-+>~]))", r"\1\\", inline(*spans).strip()))

    def bullets(self, items: Iterable[str]) -> None:
        self.blocks.append("\n".join(f"- {inline(item)}" for item in items))

    def picture(self, path: str, description: str) -> None:
        self.blocks.append(f"![{inline(description)}]({quote(path)})")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        header, *body = ("| " + " | ".join(map(inline, row)) + " |" for row in rows)
        self.blocks.append("\n".join([header, "|---" * len(rows[0]) + "|", *body]))

    def as_markdown(self) -> str:
        return "\n\n".join(self.blocks) + "\n"

    def as_html(self, folder: Path) -> str:
        """One file that works offline: the pictures, whose paths start from `folder`, are embedded in it."""
        markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
        markdown.add_render_rule("heading_open", _heading_with_anchor)
        markdown.add_render_rule("image", _embedded_picture)
        body = markdown.render(self.as_markdown(), {"folder": folder})
        return f"{_HEAD}<title>{html.escape(self.title)}</title>\n{body}"


def _heading_with_anchor(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    return f'<{tokens[index].tag} id="{anchor(_words(tokens[index + 1]))}">'


def _embedded_picture(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    content = base64.b64encode((env["folder"] / unquote(tokens[index].attrs["src"])).read_bytes()).decode()
    return f'<img src="data:image/png;base64,{content}" alt="{html.escape(_words(tokens[index]))}">'


def _words(token: Any) -> str:
    return "".join(child.content for child in token.children)
