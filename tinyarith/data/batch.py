"""Training text as arrays of token ids, with the part that each token plays."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from tinyarith.data.problems import Ints, Mask


class Role(IntEnum):
    GIVEN = 0  # prompt or padding, which the loss leaves out
    STEP = 1  # the model must write exactly this
    GUESS = 2  # a guess for which another token would have been right too
    FORCED_GUESS = 3  # a guess that has only one right value in this problem


class Batch(NamedTuple):
    """Rows are padded on the right, where causal attention never looks."""

    tokens: Ints  # (B, L)
    roles: Ints  # (B, L)
    lengths: Ints  # (B,), without the padding
    places: Ints | None = None  # (B, L), for the `place` position scheme, or (B, L, 4) for `grid`
    advantages: Ints | None = None  # (B,), in learning from reward: a factor on each row's loss
    labels: Ints | None = None  # (B, L, ...): whatever a further loss term must be told of each token
    term_labels: dict[str, Ints] | None = None  # the same, by the name of a term that makes its own
    seeds: Ints | None = None  # (B,), if the model does anything at random in training
    dropout: float = 0.0

    @property
    def in_loss(self) -> Mask:
        return self.roles != Role.GIVEN

    @property
    def loss_weights(self) -> Ints:
        """(B, L). Without advantages, they make the loss a mean over the tokens in it."""
        weights = self.in_loss * np.float32(1 / self.in_loss.sum())
        return weights if self.advantages is None else weights * self.advantages[:, None]

    @property
    def in_accuracy(self) -> Mask:
        return self.roles == Role.STEP

    @property
    def has_one_right_token(self) -> Mask:
        return np.isin(self.roles, (Role.STEP, Role.FORCED_GUESS))


class Prompts(NamedTuple):
    """Prompts of one length that the model is to continue by the same number of tokens."""

    rows: Ints  # which of the problems these are
    tokens: Ints  # (B, P)
    steps: int
    places: Ints | None = None  # (B, P + steps)
