"""What the audit page holds. test_page_in_browser.py uses it."""

import base64
import html
import json
import re

import numpy as np
import pytest

from tests.classroom.helpers import data_of, small_model, write
from tinyarith.classroom.auditing import page
from tinyarith.classroom.auditing.formulas import paragraphs_of
from tinyarith.classroom.auditing.rules import RULES
from tinyarith.classroom.exercises import stubs
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.tracing import trace

MARKUP = "</script><b id='planted'>/*data*/"


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    source = stubs.solution(TOPICS["gelu"]).replace("    return x * gate", f"    # {MARKUP}\n    return x * gate")
    return trace(["123*45", "7+8"], small_model(), ops=write(tmp_path_factory.mktemp("a&b"), gelu=source))


def test_every_tensor_of_the_trace_is_on_the_page_in_the_order_of_the_step(step):
    data = data_of(page.page(step))
    for shown, row in zip(data["rows"], step.rows, strict=True):
        assert (shown["op"], shown["pass"]) == (row.name, row.direction)
        for stored, tensor in zip(shown["tensors"], row.tensors, strict=True):
            values = np.frombuffer(base64.b64decode(data["arrays"][stored["array"]]), "<f4").reshape(stored["kept"])
            np.testing.assert_array_equal(values, np.float32(tensor.values))


def test_a_step_too_large_for_a_page_loses_problems_first(monkeypatch):
    many = trace(["1+2"] * 12, small_model())
    monkeypatch.setattr(page, "MOST_NUMBERS", 1600)
    x, weight, _ = data_of(page.page(many, only=["head"]))["rows"][0]["tensors"][:3]
    assert (x["shape"], x["kept"], weight["kept"]) == ([12, 11, 8], [4, 11, 8], [8, 17])


TERMS = """
import numpy as np
from tinyarith.ops.cross_entropy import Losses
from tinyarith.training.losses import Term

class Square(Term):
    def __init__(self, read):
        self.name, self.reads = read.split(".")[-1], (read,)

    def loss_and_gradients(self, ops, values, batch):
        (x,) = values.values()
        return Losses((x**2).sum(), np.zeros(batch.tokens.shape)), {self.reads[0]: 2 * x}

TERMS = [Square(f"blocks.0.{name}") for name in ("attn.probs", "mlp_sum", "mlp.down")]
"""


def test_loss_terms_break_no_link(tmp_path):
    (tmp_path / "terms.py").write_text(TERMS)
    step = trace("1+2", small_model(layers=1, positions="rope"), loss=tmp_path / "terms.py")
    inputs = {(row["op"], each["name"]): each for row in data_of(page.page(step))["rows"] for each in row["tensors"]}
    assert inputs["loss.probs", "blocks_0_attn_probs"]["origin"] == ["blocks.0.attn", "probs"]
    joined = {link: each["joined"] for link, each in inputs.items() if each["joined"]}
    makers = {link: ([op for op, _ in each["parts"]], each["is_sum"]) for link, each in joined.items()}
    assert makers == {
        ("blocks.0.mlp.down", "dy"): (["final_norm", "loss.mlp_sum", "loss.down"], True),
        ("blocks.0.mlp_sum", "dy"): (["final_norm", "loss.mlp_sum"], True),
        ("blocks.0.rope", "dy"): (["blocks.0.attn", "loss.probs"], False),
    }
    assert all(inputs[link]["partner"] for link in joined)


def test_each_pass_has_its_own_formulas(step):
    for name in ("blocks.0.attn", "blocks.0.rope", "blocks.0.attn_norm", "blocks.0.attn_sum", "head", "loss"):
        forward, backward = ("\n".join(paragraphs_of(row)) for row in step.rows_of(name))
        gradient = r"\bd(x|qkv|scores|stream|logits)\b\S* += "
        assert re.search(gradient, backward) and not re.search(gradient, forward) and "def " not in backward


def test_an_op_needs_no_entry_in_the_rules(step, monkeypatch):
    monkeypatch.delitem(RULES, "gelu")
    assert data_of(page.page(step, only=["blocks.0.gelu"]))["rules"] == {"gelu": {}}
    assert "gelu has no worked arithmetic" in str(step["blocks.0.gelu"].explain("y"))


def test_the_page_needs_no_other_file_and_a_users_text_stays_text(step):
    content = page.page(step)
    assert not re.search(r"https?://|\bsrc=|\bhref=|@import|innerHTML", content)
    assert "<b id" not in content and MARKUP in json.dumps(data_of(content))


def test_a_notebook_gets_the_list_of_ops_and_a_sealed_page(step):
    shown = step._repr_html_()
    assert shown.count("<tr>") == len(step.rows) + 1 and "a&amp;b" in shown and "<script" not in shown
    inner = html.unescape(re.search(r'sandbox="allow-scripts".* srcdoc="([^"]*)"', shown, re.DOTALL)[1])
    assert [row["op"] for row in data_of(inner)["rows"]] == ["blocks.0.attn"] * 2
