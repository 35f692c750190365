"""Two loss terms. The brief gives their formulas."""

import numpy as np

from tinyarith.ops import linear, rms_norm
from tinyarith.ops.cross_entropy import Losses
from tinyarith.training.losses import Term


class ZLoss(Term):
    name, reads, reads_prompt = "z_loss", ("head",), False

    def __init__(self, strength):
        self.strength = strength

    def loss_and_gradients(self, ops, values, batch):
        """Return Losses(loss, by_token), and {"head": its gradient}."""
        raise NotImplementedError


class EarlyExit(Term):
    name = "early_exit"

    def __init__(self, at, temperature, strength):
        self.at, self.temperature, self.strength = at, temperature, strength
        self.reads = (at, "head")

    def first_weights(self, config, rng):
        """Return {"gain": ..., "weight": ...}. C is config.width, and V is config.vocab_size."""
        raise NotImplementedError

    def loss_and_gradients(self, ops, values, batch):
        """Return Losses(loss, by_token), and the gradients under the names self.at, "gain" and "weight"."""
        raise NotImplementedError


TERMS = [ZLoss(strength=0.01), EarlyExit("blocks.0.mlp_sum", temperature=2.0, strength=1.0)]
