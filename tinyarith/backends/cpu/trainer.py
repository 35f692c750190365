"""The training step with its pieces shared among threads, and AdamW in place on flat buffers."""

import math

import numpy as np

from tinyarith.backends.cpu import memory
from tinyarith.backends.cpu.threads import Threads
from tinyarith.data.batch import Batch
from tinyarith.model.transformer import loss_and_gradients
from tinyarith.ops.table import OpTable
from tinyarith.training import adamw, pieces
from tinyarith.training.flat import FlatLayout
from tinyarith.training.recipe import Recipe
from tinyarith.training.trainer import PendingReport, Tensors, Trainer

STRETCH = 2**16  # numbers updated together: five such stretches fit in the cache
SHARE = 2**20  # numbers worth handing to another thread


class ThreadedTrainer(Trainer):
    def __init__(self, ops: OpTable, recipe: Recipe, tensors: Tensors, piece_tokens: int, threads: Threads) -> None:
        self.threads = threads
        self.layout = layout = FlatLayout(recipe)
        self.flat = [memory.copy(layout.pack(part)) for part in tensors]
        super().__init__(ops, recipe, Tensors(*map(layout.views, self.flat)), piece_tokens)
        self.flat_grads = memory.copy(np.zeros_like(self.flat[0]))
        self.grads = layout.views(self.flat_grads)

    def step(self, batch: Batch, step: int) -> PendingReport:
        ops, config = self.ops, self.recipe.model_config
        cuts = pieces.cut(batch, self.piece_tokens)

        losses: list = []
        for piece_losses, grads in self.threads.map(
            lambda cut: loss_and_gradients(ops, config, self.weights, cut.piece), cuts
        ):
            # Always summed in the order of the pieces, whichever thread finishes first.
            for name, total in self.grads.items():
                if losses:
                    total += grads[name]
                else:
                    total[...] = grads[name]
            losses.append(piece_losses)

        norm = np.sqrt(np.einsum("i,i->", self.flat_grads, self.flat_grads))
        factor = self.recipe.clip_norm / max(float(norm), self.recipe.clip_norm)
        settings = self.recipe.adamw_settings(step)
        starts = range(0, self.layout.size, SHARE)
        share_out = self.threads.map if len(starts) > 1 else map
        list(share_out(lambda start: self._update(start, factor, settings), starts))
        return lambda: self.report(batch, cuts, losses, norm)

    def _update(self, first: int, clip_factor: float, settings: adamw.Settings) -> None:
        """`adamw.update`, with clipping and the bias corrections folded into its constants."""
        step, rate, beta1, beta2, epsilon, decay = settings
        root = math.sqrt(1 - beta2**step)
        for start in range(first, min(first + SHARE, self.layout.size), STRETCH):
            weight, mean, square, work = (x[start : start + STRETCH] for x in (*self.flat, self.flat_grads))
            work *= clip_factor * (1 - beta1)
            mean *= beta1
            mean += work
            work *= work
            work *= (1 - beta2) / (1 - beta1) ** 2
            square *= beta2
            square += work
            np.sqrt(square, out=work)
            work += epsilon * root
            np.divide(mean, work, out=work)
            work *= rate * root / (1 - beta1**step)
            weight[: max(0, self.layout.decayed - start)] *= 1 - rate * decay
            weight -= work
