"""What only emulation can show: races, overruns and hidden waits. Planted mistakes show that it does."""

import json
from importlib.resources import files

import pytest

from tests.gpu.emulator.compiler import ASCENDING, DESCENDING
from tests.gpu.op_cases import CASES, failures
from tests.gpu.sanitized import run_sanitized
from tests.gpu.small_runs import batch_at, first_tensors, small_recipe
from tinyarith.backends.choose import choose_backend
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.launcher import signatures
from tinyarith.backends.gpu.probe import find_gpu
from tinyarith.backends.gpu.self_test import find_fault
from tinyarith.backends.gpu.trainer import FusedTrainer
from tinyarith.data.replay import ROUND

pytestmark = pytest.mark.kernels
WITH_BARRIERS = ("attention-two-blocks", "layer_norm-many-blocks", "learned_positions", "cross_entropy")


@pytest.mark.parametrize("order", [ASCENDING, DESCENDING, 3, 4])
def test_the_order_of_warps_does_not_matter(emulate, order):
    emulate(order=order)
    device = Device(find_gpu(), "bf16")
    assert [line for case in WITH_BARRIERS for line in failures(device, case)] == []


@pytest.mark.parametrize(
    ("barrier", "case"),
    [
        ("__syncthreads();  // the whole chunk has arrived", "attention-two-blocks"),
        ("__syncthreads();  // nobody is still reading the last chunk", "attention-two-blocks"),
        ("__syncthreads();", "layer_norm-many-blocks"),
    ],
)
def test_a_missing_barrier_is_caught(emulate, barrier, case):
    emulate(edits={barrier: ""})
    found = failures(Device(find_gpu(), "bf16"), case)
    assert found
    assert not any("Error" in line for line in found)  # it compiled and ran, and the numbers are wrong


def test_a_barrier_that_some_threads_skip_is_caught(emulate):
    emulate(
        edits={"    __syncthreads();\n    if (threadIdx.x >= 32": "if (lane) __syncthreads();\nif (threadIdx.x >= 32"}
    )
    assert "deadlock" in failures(Device(find_gpu(), "bf16"), "learned_positions")[0]


def test_no_kernel_leaves_its_memory(built_kernels):
    finished = run_sanitized(built_kernels, list(CASES), whole_model=True)
    assert finished.returncode == 0, finished.stderr
    sources = files("tinyarith.backends.gpu").joinpath("kernels").iterdir()
    kernels = {kernel for path in sources if path.name.endswith(".cu") for kernel in signatures(path.name[:-3])}
    assert set(json.loads(finished.stdout)) == kernels


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"if (i >= count) return;": "if (i > count) return;"}, "heap-buffer-overflow"),
        ({"store(y + i, xs);": "store(y + i + (i == 0), xs);"}, "misaligned address"),
    ],
)
def test_an_overrun_or_a_misaligned_store_is_caught(built_kernels, edits, said):
    finished = run_sanitized(built_kernels, ["gelu"], edits=edits)
    assert finished.returncode
    assert said in finished.stderr


@pytest.mark.parametrize(
    ("edits", "training", "said"),
    [
        ({"gate + value * gate_slope": "gate"}, True, "gelu backward is off by"),
        ({"inv_std * gains.at[j]": "inv_std"}, True, "layer_norm forward is off by"),
        ({"KERNEL rope_turn": "KERNEL rope_turn oops"}, True, "rope forward failed"),
        ({"mean / settings[MEAN_CORRECTION]": "mean"}, True, "adamw moves|another loss"),
        ({"token = v;": "token = V - 1 - v;"}, False, "kv_cache or greedy"),
    ],
)
def test_the_self_test_names_a_planted_mistake(emulate, edits, training, said):
    emulate(edits=edits)
    fault = find_fault(Device(find_gpu(), "bf16" if training else "float32"), small_recipe(), training)
    assert any(words in fault for words in said.split("|")), fault


def test_an_ordinary_step_is_one_replay_and_the_host_does_not_wait(emulate):
    card, recipe = emulate(), small_recipe(layers=1, batch_size=2, max_steps=20)
    trainer = choose_backend("gpu").trainer(recipe, first_tensors(recipe))
    assert isinstance(trainer, FusedTrainer)
    card.may_wait, pending = False, []
    for step in range(1, ROUND + 1):
        launches, replays = card.launches, card.replays
        pending.append(trainer.step(batch_at(recipe, step), step))
    assert (card.replays - replays, card.launches - launches) == (1, 7)  # four copies in, the graph, two copies out
    card.may_wait = True
    assert len({fetch().loss for fetch in pending}) == ROUND
