"""The checks of "An early exit". Gradients are compared with finite differences of the student's own loss."""

import numpy as np

import tinyarith
from marking import Work, require, require_agreement, require_audit, require_close, require_finite
from tinyarith.classroom.gradient_check import check_gradients
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.model.config import ModelConfig
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import REFERENCE
from tinyarith.training.losses import Term, Values

B, T, C, V = 2, 5, 6, 7
STREAM, TEMPERATURE, STRENGTH = "blocks.1.attn_sum", 3.0, 0.7  # unlike the starter's, so that none can be built in
SHARES = np.array([[0, 0, 0.1, 0.2, 0.05], [0, 0, 0, 0.3, 0.15]])  # uneven, as in one part of a batch


def z_loss(work: Work) -> tuple[Term, Values]:
    return work["ZLoss"](STRENGTH), work.normal(head=(B, T, V))


def early_exit(work: Work) -> tuple[Term, Values]:
    values = work.normal(**{STREAM: (B, T, C)}, head=(B, T, V), gain=(C,), weight=(C, V))
    return work["EarlyExit"](STREAM, TEMPERATURE, STRENGTH), values


def run(term: Term, values: Values, first: int = 0) -> tuple[Array, Array, Values]:
    tokens = np.zeros((B, T), int)
    batch = MicroBatch(tokens, tokens[:, first:], SHARES[:, first:].copy(), first)
    (loss, by_token), grads = term.loss_and_gradients(REFERENCE, values | {"head": values["head"][:, first:]}, batch)
    return loss, by_token, grads


def require_loss(term: Term, values: Values, expected: Array) -> None:
    loss, by_token, _ = run(term, values)
    require_close("by_token", by_token, expected)
    require_close("loss", loss, (SHARES * expected).sum())


def require_gradients(term: Term, values: Values, *names: str) -> None:
    grads = run(term, values)[2]
    for name in names:
        require(np.any(grads.get(name, 0)), f"the gradient of {name} is missing, or all zeros")
    require_agreement(check_gradients(lambda nudged: run(term, nudged)[0], values, {x: grads[x] for x in names}))


def require_stable(term: Term, values: Values) -> None:
    loss, _, grads = run(term, {name: (3000 * x).astype(np.float32) for name, x in values.items()})
    require(loss > 0, f"the loss is {loss} when the logits are in the thousands")
    require_finite([loss, *grads.values()], "when the logits are in the thousands")


def z_value(work: Work) -> None:
    term, values = z_loss(work)
    require_loss(term, values, STRENGTH * np.log(np.exp(values["head"]).sum(-1)) ** 2)


def z_gradient(work: Work) -> None:
    require_gradients(*z_loss(work), "head")


def z_large_logits(work: Work) -> None:
    require_stable(*z_loss(work))


def exit_first_weights(work: Work) -> None:
    term, config = early_exit(work)[0], ModelConfig(40, T, layers=2, width=100, heads=1)
    w, again = (term.first_weights(config, np.random.default_rng(work.seed)) for _ in range(2))
    shapes, wanted = {name: np.shape(x) for name, x in w.items()}, {"gain": (100,), "weight": (100, 40)}
    require(shapes == wanted, f"with C = 100 and V = 40 the shapes are {shapes}, and should be {wanted}")
    require_close("gain", w["gain"], np.ones(100))
    require(0.09 < (spread := w["weight"].std()) < 0.11, f"with C = 100, weight has a deviation of {spread:.2g}")
    require(np.array_equal(w["weight"], again["weight"]), "weight must be drawn from `rng`")


def exit_value(work: Work) -> None:
    term, values = early_exit(work)
    x = values[STREAM]
    guess = np.einsum("btc,bt,c,cv->btv", x, ((x**2).mean(-1) + 1e-6) ** -0.5, values["gain"], values["weight"])
    p, q = (
        raised / raised.sum(-1, keepdims=True) for raised in np.exp(np.stack([values["head"], guess]) / TEMPERATURE)
    )
    require_loss(term, values, STRENGTH * TEMPERATURE**2 * (p * np.log(p / q)).sum(-1))


def exit_stream_gradient(work: Work) -> None:
    require_gradients(*early_exit(work), STREAM)


def exit_weight_gradients(work: Work) -> None:
    require_gradients(*early_exit(work), "gain", "weight")


def exit_spares_teacher(work: Work) -> None:
    grads = run(*early_exit(work))[2]
    require(grads, "it returns no gradients at all")
    require(not np.any(grads.get("head", 0)), "it sends a gradient into head, which must be treated as a constant")


def exit_large_logits(work: Work) -> None:
    require_stable(*early_exit(work))


def exit_skips_prompt(work: Work) -> None:
    term, values = early_exit(work)
    (loss, _, grads), name = run(term, values), "with the prompt skipped, the"
    require(not term.reads_prompt, "reads_prompt is still True")
    short_loss, _, short_grads = run(term, values, first=2)
    require_close(f"{name} loss", short_loss, loss)
    require_close(f"{name} gradient of x", short_grads[STREAM], grads[STREAM])


def audit(work: Work) -> None:
    recipe = tinyarith.make_recipe("multiply", digits="1x1", layers=2, width=8, heads=2, seed=work.seed)
    require_audit(tinyarith.trace(["7*8", "3*2"], recipe, loss=work.path), ["loss.z_loss", "loss.early_exit"])


MARKS = {
    z_value: 2,
    z_gradient: 2,
    z_large_logits: 1,
    exit_first_weights: 1,
    exit_value: 3,
    exit_stream_gradient: 3,
    exit_weight_gradients: 2,
    exit_spares_teacher: 1,
    exit_large_logits: 1,
    exit_skips_prompt: 2,
    audit: 2,
}
