"""A step of LoRA on a Hugging Face Llama, in tinyarith and in transformers with PEFT: agreement, time and memory.

python -m benchmarks.lora FOLDER [--task FILE] [--steps N] [--threads N]

Each runs in a process of its own, in float32, from the same adapters, and they take turns on the same batches.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.backends.cpu.threads import usable_cores
from tinyarith.data.batch import Batch
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.jobs.run import begin
from tinyarith.model.weights import Weights, is_adapter
from tinyarith.storage import llama
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.tasks.recipes import make_recipe

TOLERANCE = 1e-4  # of the loss, and of each gradient as a fraction of its largest entry
_in_this_process: list[Any] = []


class Ours:
    def __init__(self, folder: Path, threads: int, task: Path) -> None:
        backend, rng = CpuBackend(threads), np.random.default_rng(0)
        state = begin(make_recipe("pretrained", task=task), backend, load_checkpoint(folder))
        weights = state.train_state.weights
        for name in (name for name in weights if name.endswith("lora_b")):  # at 0, lora_a would have no gradient
            weights[name] += 0.01 * rng.standard_normal(weights[name].shape, np.float32)
        self.recipe, self.trainer, self.grads = state.recipe, backend.trainer(state.recipe, state.train_state), {}
        clip = self.trainer.ops.clip

        def keep_and_clip(grads: Weights, limit: float) -> Any:
            self.grads = grads
            return clip(grads, limit)

        self.trainer.ops = self.trainer.ops._replace(clip=keep_and_clip)

    def adapters(self) -> tuple[dict[str, Any], Weights]:
        config = self.recipe.model_config
        return llama.peft_settings(config, ""), llama.to_peft(config, self.trainer.state.weights)

    def batch(self, step: int) -> Batch:
        return draw_batch(self.recipe, HardProblems(), step)[1]

    def step(self, batch: Batch, step: int) -> float:
        return self.trainer.step(batch, step).loss

    def gradients(self) -> Weights:
        assert all(map(is_adapter, self.grads))
        return llama.to_peft(self.recipe.model_config, self.trainer.state.weights | self.grads)


class Theirs:
    """With fused attention and AdamW, and with no logits for the prompt."""

    def __init__(self, folder: Path, threads: int, settings: dict[str, Any], adapters: Weights) -> None:
        import peft
        import torch
        import transformers

        torch.set_num_threads(threads)
        base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        config = peft.LoraConfig(**{name: settings[name] for name in ("r", "lora_alpha", "target_modules")})
        self.model = peft.get_peft_model(base, config)
        peft.set_peft_model_state_dict(self.model, {name: torch.tensor(x) for name, x in adapters.items()})
        self.trained = {name.replace(".default", ""): x for name, x in self.model.named_parameters() if x.requires_grad}
        self.optimizer = torch.optim.AdamW(self.trained.values(), 2e-4, weight_decay=0, fused=True)

    def step(self, batch: Batch, step: int) -> float:
        import torch

        tokens, start = torch.tensor(batch.tokens).long(), int(batch.in_loss.any(0).argmax())
        targets = tokens.masked_fill(torch.tensor(~batch.in_loss), -100)[:, start:]
        self.optimizer.zero_grad()
        logits = self.model(input_ids=tokens[:, :-1], logits_to_keep=targets.shape[1], use_cache=False).logits
        if step == 1:  # which is compared, and not timed. Their float32 softmax alone is off by more than TOLERANCE.
            logits = logits.double()
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        loss.backward()
        if step == 1:
            self.grads = {name: x.grad.numpy().copy() for name, x in self.trained.items()}
        torch.nn.utils.clip_grad_norm_(self.trained.values(), 1.0)
        self.optimizer.step()
        return loss.item()

    def gradients(self) -> Weights:
        """PEFT has a lora_A for each part of a matrix that we join. We share one, whose gradient is their sum."""
        grads = dict(self.grads)
        for parts in llama.IN_BLOCK.values():
            for name in (name for name in self.grads if name.endswith(f"{parts[0]}.lora_A.weight")):
                shared = [name.replace(parts[0], part) for part in parts]
                grads |= dict.fromkeys(shared, sum(self.grads[each] for each in shared))
        return grads


def largest_gap(ours: Weights, theirs: Weights) -> float:
    assert ours.keys() == theirs.keys()
    return float(np.max([abs(ours[name] - theirs[name]).max() / abs(theirs[name]).max() for name in ours]))


def _start(kind: type, *arguments: Any) -> None:
    _in_this_process.append(kind(*arguments))


def _call(method: str, *arguments: Any) -> tuple[Any, float, float]:
    """The result, with the wall-clock and CPU seconds that it took."""
    wall, cpu = time.perf_counter(), time.process_time()
    return getattr(_in_this_process[0], method)(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def _peak_gigabytes() -> float:
    import resource  # which Windows lacks

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", type=Path, default=Path(__file__).parents[1] / "examples" / "worked_sums.py")
    parser.add_argument("--steps", type=int, default=5, help="timed, after one that is compared")
    parser.add_argument("--threads", type=int, default=usable_cores())
    args = parser.parse_args()

    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        ours, theirs = pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(2)]
        ours.submit(_start, Ours, args.folder, args.threads, args.task).result()
        adapters = ours.submit(_call, "adapters").result()[0]
        theirs.submit(_start, Theirs, args.folder, args.threads, *adapters).result()

        rounds = []
        for step in range(1, args.steps + 2):
            batch = ours.submit(_call, "batch", step).result()[0]
            rounds.append([pool.submit(_call, "step", batch, step).result() for pool in pools])
            if step == 1:
                gap = largest_gap(*(pool.submit(_call, "gradients").result()[0] for pool in pools))
                (loss, *_), (their_loss, *_) = rounds[0]
                print(f"losses {loss:.6f} and {their_loss:.6f}; the adapters' gradients differ by at most {gap:.1e}")
                if not (gap < TOLERANCE and abs(loss - their_loss) < TOLERANCE):
                    sys.exit(f"they do not agree to {TOLERANCE}")

        print(f"batches of {' x '.join(map(str, batch.tokens.shape))} tokens, {args.threads} threads, medians:")
        names = ("tinyarith", ", ".join(f"{name} {version(name)}" for name in ("transformers", "peft", "torch")))
        for name, pool, (_, *timed) in zip(names, pools, zip(*rounds, strict=True), strict=True):
            _, wall, cpu = map(statistics.median, zip(*timed, strict=True))
            print(f"{wall:6.2f} s a step ({cpu:.2f} s of CPU), {pool.submit(_peak_gigabytes).result():.2f} GB: {name}")


if __name__ == "__main__":
    main()
