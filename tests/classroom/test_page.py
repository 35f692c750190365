import base64
import html
import json
import re
import shutil

import numpy as np
import pytest

from tests.classroom.helpers import small_model, write
from tinyarith.classroom.auditing import page
from tinyarith.classroom.exercises import stubs
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.tracing import trace

MARKUP = "</script><b id='planted'>/*data*/"


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    source = stubs.solution(TOPICS["gelu"]).replace("    return x * gate", f"    # {MARKUP}\n    return x * gate")
    return trace(["123*45", "7+8"], small_model(), ops=write(tmp_path_factory.mktemp("a&b"), gelu=source))


def data_of(content):
    return json.loads(re.search(r'id="data">(.*?)</script>', content, re.DOTALL)[1])


def test_every_tensor_on_the_page_is_the_traces(step):
    data = data_of(page.page(step))
    assert [op["name"] for op in data["ops"]] == step.names
    for op in data["ops"]:
        for tensor in (tensor for row in op["rows"] for tensor in row["tensors"]):
            values = np.frombuffer(base64.b64decode(data["arrays"][tensor["array"]]), "<f4").reshape(tensor["kept"])
            np.testing.assert_array_equal(values, np.float32(step[op["name"]][tensor["name"]]))


def test_a_tensor_too_large_for_a_projector_is_cut_and_keeps_its_true_shape(step, monkeypatch):
    monkeypatch.setattr(page, "MOST_COLUMNS", 5)
    weight = data_of(page.page(step, only=["head"]))["ops"][0]["rows"][0]["tensors"][1]
    assert (weight["kept"], weight["shape"]) == ([8, 5], [8, 17])


def test_the_page_needs_no_other_file_and_a_users_text_stays_text(step):
    content = page.page(step)
    assert not re.search(r"https?:|\bsrc=|\bhref=|@import|innerHTML", content)
    assert "<b id" not in content and MARKUP in json.dumps(data_of(content))


def test_a_notebook_gets_the_list_of_ops_and_a_sealed_page(step):
    shown = step._repr_html_()
    assert shown.count("<tr>") == len(step.rows) + 1 and "a&amp;b" in shown and "<script" not in shown
    inner = html.unescape(re.search(r'sandbox="allow-scripts".* srcdoc="([^"]*)"', shown, re.DOTALL)[1])
    assert [op["name"] for op in data_of(inner)["ops"]] == ["blocks.0.attn"]


def test_in_a_browser_each_op_draws_fits_and_reads_out_the_traces_numbers(step, tmp_path):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    step.save_html(tmp_path / "audit.html", "blocks.1.attn", "scores[0,1,7,3]")
    with sync_api.sync_playwright() as playwright:
        tab, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.set_viewport_size({"width": 1280, "height": 720})
        tab.goto((tmp_path / "audit.html").as_uri())
        assert tab.locator("output").first.inner_text().startswith("scores[0,1,7,3] = ")
        readings = tab.evaluate("""() => data.ops.flatMap((op) => {
            open(op);
            return [...document.querySelectorAll("output")].map((output) => [op.name, output.textContent]);
        })""")
        assert tab.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [1280, 720]
        tab.get_by_role("button", name="blocks.0.gelu").click()
        tab.get_by_role("button", name="source").click()
        assert MARKUP in tab.locator("pre").first.inner_text() and not errors
    assert len(readings) == len(step.rows)
    for op, reading in readings:
        name, index, value = re.match(r"([\w.]+)\[([\d,]+)\] = (\S+)", reading).groups()
        assert float(value) == pytest.approx(step[op][name][tuple(map(int, index.split(",")))], rel=1e-5)
