"""Each contestant in a process of its own, so that their threads and their memory stay apart."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import psutil

from tinyarith.backends.choose import choose_backend
from tinyarith.backends.cpu.ops.memory import keep_freed_memory
from tinyarith.backends.cpu.table import FAST
from tinyarith.data import micro_batches
from tinyarith.data.batch import Batch
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.model.weights import Weights
from tinyarith.ops.arrays import Array
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState, first_weights
from tinyarith.training.step import loss_and_gradients

OURS, BF16 = "tinyarith", "PyTorch, bf16 autocast"
FLOAT32_PEERS = ("PyTorch", "torch.compile", "JAX")
FUSED_PEERS = ("PyTorch, fused attention", "torch.compile, fused attention")


class Ours:
    """What `train` and `evaluate` run, behind the peers' interface."""

    def __init__(self, recipe: Recipe, weights: Weights, threads: int | None = None) -> None:
        self.recipe, self.weights = recipe, weights
        self.backend = choose_backend("cpu", threads=threads, processes=True)
        self.trainer = self.backend.trainer(recipe, TrainState.start(recipe, weights))

    def step(self, batch: Batch, step: int) -> Callable[[], float]:
        report = self.trainer.step(batch, step)
        return lambda: report.loss

    def loss_and_gradients(self, batch: Batch) -> tuple[float, Weights]:
        (whole,) = micro_batches.split(batch, batch.tokens.size)
        losses, grads = loss_and_gradients(FAST, self.recipe.model_config, self.weights, whole.micro_batch)
        return float(losses.loss), grads

    def decode(self, prompts: Array, steps: int) -> Array:
        backend, config = self.backend, self.recipe.model_config
        ops, rows = backend.inference_ops(self.recipe), backend.decode_rows(config)
        parts = np.split(prompts, range(rows, len(prompts), rows))
        return np.vstack(list(backend.map(lambda p: backend.decode(ops, config, self.weights, p, steps).tokens, parts)))


class Bout:
    """One contestant's side of the benchmark. It lives in that contestant's process."""

    def __init__(self, name: str, recipe: Recipe, threads: int | None) -> None:
        self.recipe, self.steps, weights = recipe, 0, first_weights(recipe)
        self.peer: Any
        keep_freed_memory()  # our back end does this for itself, and it helps the peers as much
        if name == OURS:
            self.peer = Ours(recipe, weights, threads)
        elif name == "JAX":
            from benchmarks import jax_peer

            self.peer = jax_peer.Peer(recipe, weights)
        else:
            os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or its compilers would count as its memory
            import torch

            from benchmarks import torch_peer

            torch.set_num_threads(threads or torch.get_num_threads())
            precision = "bf16" if name == BF16 else "float32"
            self.peer = torch_peer.Peer(recipe, weights, precision=precision, compiled="compile" in name)
            for block in self.peer.model.blocks:
                block.fused = name in FUSED_PEERS

    def gradients(self) -> tuple[float, Weights]:
        return self.peer.loss_and_gradients(draw_batch(self.recipe, HardProblems(), 1)[1])

    def train(self, steps: int) -> list[tuple[float, float]]:
        """The seconds and the loss of each whole step, its batch included."""
        rows = []
        for _ in range(steps):
            started, self.steps = time.perf_counter(), self.steps + 1
            loss = self.peer.step(draw_batch(self.recipe, HardProblems(), self.steps)[1], self.steps)()
            rows.append((time.perf_counter() - started, loss))
        return rows

    def decode(self, count: int, at_once: int) -> tuple[float, Array]:
        task = self.recipe.data
        (prompts,) = task.format.prompts(task.draw(count, np.random.default_rng(0)))
        started = time.perf_counter()
        written = [self.peer.decode(part, prompts.steps) for part in np.split(prompts.tokens, count // at_once)]
        return time.perf_counter() - started, np.vstack(written)

    def weights(self) -> Weights:
        return self.peer.trainer.snapshot().weights if isinstance(self.peer, Ours) else self.peer.weights

    def close(self) -> None:
        if isinstance(self.peer, Ours):
            self.peer.trainer.close()


_bout: list[Bout] = []


def _enter(*arguments: Any) -> None:
    _bout.append(Bout(*arguments))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_bout[0], method)(*arguments)


class Contestant:
    """Calls the methods of a Bout in another process."""

    def __init__(self, name: str, recipe: Recipe, threads: int | None = None) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (name, recipe, threads))
        self.process = psutil.Process(self.pool.submit(os.getpid).result())

    def call(self, method: str, *arguments: Any) -> Any:
        time.sleep(0.05)  # the last contestant's threads spin for a moment before they sleep
        return self.pool.submit(_call, method, *arguments).result()

    def peak_bytes(self, steps: int) -> int:
        """Resident memory, with that of any workers, watched during steps that are not timed."""
        family, peak = [self.process, *self.process.children()], 0
        training = self.pool.submit(_call, "train", steps)
        while not (peak and training.done()):
            peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.002)
        return peak

    def close(self) -> None:
        self.call("close")
        self.pool.shutdown()
