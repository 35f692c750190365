"""A model solution of the project "An early exit"."""

import numpy as np

from tinyarith.ops import linear, rms_norm
from tinyarith.ops.cross_entropy import Losses
from tinyarith.training.losses import Term


def log_sum_exp(logits):
    top = logits.max(-1, keepdims=True)
    return top + np.log(np.exp(logits - top).sum(-1, keepdims=True))


def log_softmax(logits):
    return logits - log_sum_exp(logits)


class ZLoss(Term):
    name, reads, reads_prompt = "z_loss", ("head",), False

    def __init__(self, strength):
        self.strength = strength

    def loss_and_gradients(self, ops, values, batch):
        logits, shares = values["head"], batch.loss_weights
        log_z = log_sum_exp(logits)  # (B, Q, 1)
        by_token = self.strength * log_z[:, :, 0] ** 2  # (B, Q)
        dlogits = shares[:, :, None] * self.strength * 2 * log_z * np.exp(logits - log_z)  # (B, Q, V)
        return Losses((shares * by_token).sum(), by_token), {"head": dlogits}


class EarlyExit(Term):
    name, reads_prompt = "early_exit", False

    def __init__(self, at, temperature, strength):
        self.at, self.temperature, self.strength = at, temperature, strength
        self.reads = (at, "head")

    def first_weights(self, config, rng):
        C, V = config.width, config.vocab_size
        return {"gain": np.ones(C), "weight": rng.normal(0, C**-0.5, (C, V))}

    def loss_and_gradients(self, ops, values, batch):
        x, shares, tau = values[self.at], batch.loss_weights, self.temperature
        Q = shares.shape[1]
        h, saved_norm = rms_norm.forward(x[:, -Q:], values["gain"])  # (B, Q, C)
        guess, saved_linear = linear.forward(h, values["weight"])  # (B, Q, V)
        log_p, log_q = log_softmax(values["head"] / tau), log_softmax(guess / tau)
        p, q = np.exp(log_p), np.exp(log_q)
        by_token = self.strength * tau**2 * (p * (log_p - log_q)).sum(-1)  # (B, Q)

        dguess = shares[:, :, None] * self.strength * tau * (q - p)  # (B, Q, V)
        dh, dweight = linear.backward(dguess, saved_linear)
        dx = np.zeros_like(x)  # (B, T, C)
        dx[:, -Q:], dgain = rms_norm.backward(dh, saved_norm)
        return Losses((shares * by_token).sum(), by_token), {self.at: dx, "gain": dgain, "weight": dweight}


TERMS = [ZLoss(strength=0.01), EarlyExit("blocks.0.mlp_sum", temperature=2.0, strength=1.0)]
