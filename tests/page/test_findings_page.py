"""The findings as one web page, read in Chromium."""

import pytest

from tests.support import ROOT
from tinyarith.lab.catalogue import STUDIES
from tinyarith.lab.records import Records
from tinyarith.lab.report import write_report

pytestmark = pytest.mark.browser


def test_a_reader_on_a_phone_meets_the_verdict_first_and_the_words_where_they_stand(visit, tmp_path):
    file = tmp_path / "findings.html"
    write_report([STUDIES["leak"]], "small", Records(ROOT / "results"), file, book="../my book/index.html")
    with visit(file, viewport=dict(width=390, height=844), color_scheme="dark") as page:
        summary = page.locator("table").first
        assert summary.locator("td").first.text_content().startswith("Letting a model train on b*a")
        assert "seen" in summary.text_content()
        assert "“not seen” if" in summary.evaluate("(table) => table.previousElementSibling.textContent")
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.href") == (tmp_path.parent / "my book" / "index.html").as_uri()
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        answer, verdicts, source = page.locator("h2:target ~ *").all()[:3]
        assert answer.text_content() == summary.locator("td").first.text_content()
        assert verdicts.locator("td").first.text_content() == "Agrees" and verdicts.bounding_box()["y"] < 400
        assert "Teaching a small transformer to multiply" in source.text_content()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
