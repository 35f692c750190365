import numpy as np
import pytest

from tests.classroom import other_ways
from tests.classroom.helpers import MISTAKE, small_model, write
from tests.support import NEW_BLOCK, TINY_FLAGS, assert_refused, run
from tinyarith.backends.base import Backend
from tinyarith.classroom.exercises import plain_block, plain_decoding, stubs
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.student_backend import StudentBackend
from tinyarith.classroom.tracing import trace
from tinyarith.data import micro_batches
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.errors import InputError
from tinyarith.evaluation.scoring import Predictor
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.training.state import TrainState
from tinyarith.training.step import loss_and_gradients

EVERYTHING = {name: other_ways.answer(name) for topic in TOPICS.values() for name in topic.exercises}
CHOICES = {
    "everything": EVERYTHING,
    "forwards": {name: answer for name, answer in EVERYTHING.items() if name.endswith("forward")},
    "backwards": {name: answer for name, answer in EVERYTHING.items() if name.endswith("backward")},
    "solutions": {"block.forward": plain_block.forward, "decoding": plain_decoding.decode},
}
MODEL = small_model(digits="1x2-2x2", positions="learned+sinusoidal+rope+alibi+place", batch_size=4, warmup_steps=1)
TINY_RUN = [*TINY_FLAGS, "--digits", "1x1"]


def stepped(backend, model=MODEL):
    trainer = backend.trainer(model.recipe, TrainState.start(model.recipe, model.weights))
    losses = [trainer.step(draw_batch(model.recipe, HardProblems(), step)[1], step).loss for step in (1, 2, 3)]
    return losses, trainer.snapshot()


@pytest.mark.parametrize("choice", CHOICES)
def test_right_answers_train_and_decode_as_ours_do(choice):
    backends = StudentBackend(CHOICES[choice]), Backend()
    (losses, tensors), (our_losses, our_tensors) = map(stepped, backends)
    assert losses == pytest.approx(our_losses, rel=1e-4)
    for name, mean in tensors.moments["m"].items():
        np.testing.assert_allclose(mean, our_tensors.moments["m"][name], atol=1e-5)
    problems = MODEL.recipe.data.held_out(6)
    theirs, ours = (Predictor.of(backend, MODEL.recipe, MODEL.weights).answer(problems) for backend in backends)
    np.testing.assert_array_equal(theirs.tokens, ours.tokens)
    np.testing.assert_allclose(theirs.margins, ours.margins, atol=1e-4)


def test_every_function_that_a_student_supplies_is_called():
    called = set()

    def noting(name):
        return lambda *arguments: called.add(name) or EVERYTHING[name](*arguments)

    backend = StudentBackend({name: noting(name) for name in EVERYTHING})
    stepped(backend)
    Predictor.of(backend, MODEL.recipe, MODEL.weights).answer(MODEL.recipe.data.held_out(1))
    for optimizer in ("sgd", "muon"):
        stepped(backend, small_model(**NEW_BLOCK, optimizer=optimizer, batch_size=4))
    stepped(backend, small_model(task="any-length", positions="grid", format="squared", batch_size=4))
    our_block = StudentBackend({name: noting(name) for name in EVERYTHING if not name.startswith("block")})
    stepped(our_block, small_model(dropout=0.1, lora=2, batch_size=4))
    local = small_model(task="proved", layers=1)
    batch = micro_batches.whole(local.recipe.data.format.encode(local.recipe.data.sample()[:1]))
    loss_and_gradients(backend.ops, local.recipe.model_config, local.weights, batch)
    assert called == set(EVERYTHING)


@pytest.mark.parametrize("name", ["block", "local_attention"])
def test_a_method_is_not_trained_with_code_that_its_loss_cannot_reach_into(name, tmp_path):
    work = write(tmp_path / "work", **{name: stubs.solution(TOPICS[name])})
    assert_refused(
        run("train", "--preset=proved", "--ops", work, "--runs-dir", tmp_path / "runs"), f"without {name}.py"
    )
    assert not (tmp_path / "runs").exists()


def test_an_error_in_training_is_one_line_that_names_the_exercise():
    with pytest.raises(InputError, match=r"line \d+: your gelu.backward raised IndexError"):
        stepped(StudentBackend({"gelu.backward": lambda dy, saved: dy[99]}))


def test_train_says_which_ops_are_the_students(tmp_path):
    half = stubs.stub(TOPICS["gelu"]) + "\ndef forward(x):\n    print('hello')\n    return x.clip(0)\n"
    work = write(tmp_path / "work", gelu=half, adamw=stubs.solution(TOPICS["adamw"]), rope=stubs.stub(TOPICS["rope"]))
    ran = run("train", *TINY_RUN, "--ops", work, "--runs-dir", tmp_path, "--json")
    assert "with your gelu.forward, adamw\n" in ran.err and "warning: using your gelu.forward," in ran.err
    assert load_checkpoint(ran.json["checkpoint"]).recipe.own_ops == ("gelu.forward", "adamw")


def test_train_refuses_an_answer_that_cannot_run(tmp_path):
    write(tmp_path, gelu="def backward(dy, saved):\n    return dy +")
    assert_refused(run("train", *TINY_RUN, "--ops", tmp_path, "--runs-dir", tmp_path), "gelu.py, line 2")


def test_a_block_may_leave_weights_unused(tmp_path):
    source = "def forward(ops, w, x): return 2 * x, {}\ndef backward(ops, dy, saved): return 2 * dy, {}"
    step = trace("12*34", MODEL, ops=write(tmp_path, block=source))
    assert not step.grads["blocks.0.mlp.up"].any() and all(finding.passed for finding in step.check())


def test_a_block_with_no_residuals_is_another_model_with_right_gradients(tmp_path):
    source = MISTAKE["block-no-residuals"].source().replace("ops.add(dy, dh)", "dh").replace("ops.add(dx, dh)", "dh")
    ours, theirs = trace("12*34", MODEL), trace("12*34", MODEL, ops=write(tmp_path, block=source))
    assert theirs.loss != pytest.approx(ours.loss) and all(finding.passed for finding in theirs.check())
    assert theirs.names == [name for name in ours.names if not name.endswith(("attn_sum", "mlp_sum"))]
