"""Calling ops by name. A call's name says which weights it takes, where its `Saved` goes, and what a trace calls it.

    run(linear, h, at="attn.qkv")       y, saved["attn.qkv"] = ops.linear.forward(h, w["attn.qkv"])
    back(linear, dy, at="attn.qkv")     dh, grads["attn.qkv"] = ops.linear.backward(dy, saved["attn.qkv"])

The first argument says which op to call. The table `ops` says which version of it runs: readable, fast or on a GPU.
A call with no `at` is named after its op.
A name may be used again, with the same weights. The second call is then `NAME.2`, and the weights' gradients add up.
"""

from collections import Counter
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from tinyarith.model.weights import Weights
from tinyarith.ops.table import OpTable

Saved = dict[str, Any]


@dataclass
class Forward:
    ops: OpTable
    weights: Weights
    saved: Saved = field(default_factory=dict)

    def __call__(self, op: ModuleType, *inputs: Any, at: str = "") -> Any:
        name, arguments = at or op.SPEC.name, list(inputs)
        for place, suffix in op.SPEC.weight_suffixes.items():
            arguments.insert(place, self.weights[name + suffix])
        call = numbered(name, count_calls(name, self.saved) + 1)
        y, self.saved[call] = getattr(self.ops[call], op.SPEC.name).forward(*arguments)
        return y

    def add(self, stream: Any, branch: Any, at: str) -> Any:
        return self.ops[at].add(stream, branch)


@dataclass
class Backward:
    ops: OpTable
    saved: Saved
    grads: Weights = field(default_factory=dict)
    done: Counter[str] = field(default_factory=Counter)  # how many calls of each name have been gone back through

    def __call__(self, op: ModuleType, dy: Any, at: str = "") -> Any:
        """Keeps the gradients of the op's weights, and returns those of its other inputs."""
        name, suffixes = at or op.SPEC.name, op.SPEC.weight_suffixes
        call = numbered(name, count_calls(name, self.saved) - self.done[name])  # the last call comes first
        self.done[name] += 1
        result = getattr(self.ops[call], op.SPEC.name).backward(dy, self.saved[call])
        others = []
        for place, grad in enumerate(result if isinstance(result, tuple) else [result]):
            if place in suffixes:
                self.keep(name + suffixes[place], grad, at=f"{call}{suffixes[place]}_sum")
            else:
                others.append(grad)
        return others[0] if len(others) == 1 else others

    def keep(self, weight: str, grad: Any, at: str) -> None:
        self.grads[weight] = self.add(self.grads[weight], grad, at) if weight in self.grads else grad

    def add(self, dstream: Any, dbranch: Any, at: str) -> Any:
        return self.ops[at].add(dstream, dbranch)


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}.{number}"


def count_calls(name: str, saved: Saved) -> int:
    count = 0
    while numbered(name, count + 1) in saved:
        count += 1
    return count


def of_block(weights: Weights, layer: int) -> Weights:
    """One block's tensors, under their short names."""
    prefix = f"blocks.{layer}."
    return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
