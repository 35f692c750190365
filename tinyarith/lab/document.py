"""A page of headings, text, lists, pictures and tables, as Markdown or as HTML. Text always stays text."""

import html
import re
from urllib.parse import quote

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem}img{max-width:100%}"
    "table{border-collapse:collapse}td,th{border:1px solid #ccc;padding:.2rem .6rem;text-align:left}"
)


class Markdown:
    def __init__(self, title: str) -> None:
        self.parts = [f"# {self.escape(title)}"]

    def escape(self, text: str) -> str:
        return re.sub(r"[\\`*_\[\]<|&#]", r"\\\g<0>", " ".join(text.split()))

    def heading(self, text: str) -> None:
        self.parts.append(f"## {self.escape(text)}")

    def paragraph(self, text: str) -> None:
        self.parts.append(self.escape(text))

    def bullets(self, items: list[str]) -> None:
        self.parts.append("\n".join(f"- {self.escape(item)}" for item in items))

    def picture(self, path: str, description: str) -> None:
        self.parts.append(f"![{self.escape(description)}]({quote(path)})")

    def table(self, rows: list[list[str]]) -> None:
        header, *body = ("| " + " | ".join(map(self.escape, row)) + " |" for row in rows)
        self.parts.append("\n".join([header, "|---" * len(rows[0]) + "|", *body]))

    def text(self) -> str:
        return "\n\n".join(self.parts) + "\n"


class Html:
    def __init__(self, title: str) -> None:
        head = f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{_STYLE}</style>'
        self.parts = [head, _tag("title", title), _tag("h1", title)]

    def heading(self, text: str) -> None:
        self.parts.append(_tag("h2", text))

    def paragraph(self, text: str) -> None:
        self.parts.append(_tag("p", text))

    def bullets(self, items: list[str]) -> None:
        self.parts += ["<ul>", *(_tag("li", item) for item in items), "</ul>"]

    def picture(self, path: str, description: str) -> None:
        self.parts.append(f'<img src="{quote(path)}" alt="{html.escape(description)}">')

    def table(self, rows: list[list[str]]) -> None:
        lines = ("".join(_tag("td" if index else "th", cell) for cell in row) for index, row in enumerate(rows))
        self.parts += ["<table>", *(f"<tr>{line}</tr>" for line in lines), "</table>"]

    def text(self) -> str:
        return "\n".join(self.parts) + "\n"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"
