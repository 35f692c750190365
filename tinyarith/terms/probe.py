"""A linear probe: a loss term that asks whether a label can be read off a value of the forward pass."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.model.config import ModelConfig
from tinyarith.ops import cross_entropy, linear
from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.training.losses import Term, Values


@dataclass
class Probe(Term):
    """A linear probe: predict each labelled token's label from its vector x.

        guess    = x @ weight + bias
        by_token = cross_entropy(guess, label)    for classes
        by_token = (guess - label) ** 2           for a number
        loss     = strength * the mean of by_token over the labelled tokens

    The gradient of guess goes back through the product, as in any linear op:

        dx = dguess @ weight.T        dweight = x.T @ dguess        dbias = sum of dguess
    """

    name: str
    at: str  # the value that it reads, such as blocks.0.mlp_sum
    label: Callable[[Any, Batch], Any]  # gives (B,) for each prompt's last token, or (B, L). NaN is no label.
    _: KW_ONLY
    classes: int | None = None  # without it, a label is a number
    outputs: int = 1  # K labels for each token, on a further last axis, make K probes side by side
    strength: float = 1.0
    detached: bool = False  # whether to keep its gradient from the model
    width: int | None = None  # of the value, if that is not the model's width
    channels: slice = field(default_factory=lambda: slice(None))  # the part of x that it reads, such as one head's
    reads_prompt: bool = True  # False saves time if only the positions that predict the answer have labels

    def __post_init__(self) -> None:
        self.reads = (self.at,)

    def first_weights(self, config: ModelConfig, rng: np.random.Generator) -> Values:
        inputs, outputs = len(range(self.width or config.width)[self.channels]), self.outputs * (self.classes or 1)
        return {"weight": 0.02 * rng.standard_normal((inputs, outputs)), "bias": np.zeros(outputs)}

    def labels(self, problems: Any, batch: Batch) -> Array:
        """(B, L, 2K): each token's labels, then their shares of the mean. Only here is the whole batch in view."""
        labels, (B, L), K = np.asarray(self.label(problems, batch), np.float32), batch.tokens.shape, self.outputs
        more = (K,) if K > 1 else ()
        if labels.shape not in ((B, *more), (B, L, *more)):
            raise ValueError(f"its labels have the shape {labels.shape}, and not {(B, *more)} or {(B, L, *more)}")
        position, prompt_end = np.arange(L)[:, None], batch.in_loss.argmax(1)[:, None, None] - 1
        if labels.shape == (B, *more):
            labels = np.where(position == prompt_end, labels.reshape(B, 1, K), np.nan)
        labels = labels.reshape(B, L, K)
        counts = ~np.isnan(labels) & (position < batch.lengths[:, None, None] - 1)  # a text's last token is never read
        labels = np.where(counts, labels, 0)
        if self.classes and ((labels < 0) | (labels >= self.classes) | (labels != labels.round())).any():
            raise ValueError(f"its labels must be whole numbers from 0 to {self.classes - 1}")
        if not self.reads_prompt and (counts & (position < prompt_end)).any():
            raise ValueError("it labels the prompt, so it cannot have reads_prompt=False")
        return np.concatenate([labels, counts / max(1, counts.sum())], -1, dtype=np.float32)

    def loss_and_gradients(self, ops: OpTable, values: Values, batch: MicroBatch) -> tuple[Losses, Values]:
        assert batch.labels is not None
        value, (B, T), K = values[self.at], batch.targets.shape, self.outputs  # T leaves out a prompt that is skipped
        part = np.s_[:, -T:, self.channels]
        if value.ndim != 3 or value[part].shape[2] != values["weight"].shape[0]:
            raise ValueError(f"{self.at} has the shape {value.shape}, and a probe needs (B, T, width): see its width=")
        labels, shares = batch.labels[:, -T:, :K], self.strength * batch.labels[:, -T:, K:]  # (B, T, K)

        product, saved = linear.forward(value[part], values["weight"])
        guess = product + values["bias"]  # (B, T, K * classes), or (B, T, K)
        if self.classes:
            in_a_row = guess.reshape(B, T * K, -1), labels.reshape(B, -1), shares.reshape(B, -1)
            (loss, by_label), saved_loss = cross_entropy.forward(*in_a_row)
            dguess = cross_entropy.backward(1.0, saved_loss).reshape(guess.shape)
        else:
            by_label = (guess - labels) ** 2
            loss, dguess = (shares * by_label).sum(), 2 * shares * (guess - labels)
        dvalue = array_module(value).zeros_like(value)
        dvalue[part], dweight = linear.backward(dguess, saved)
        grads = {"weight": dweight, "bias": dguess.sum((0, 1))} | ({} if self.detached else {self.at: dvalue})
        return Losses(loss, by_label.reshape(B, T, K).mean(-1)), grads
