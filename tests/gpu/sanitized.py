"""Runs kernels under AddressSanitizer, which needs a process of its own. Prints the names of those that ran."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.gpu import op_cases
from tests.gpu.emulator.compiler import Compiler
from tests.gpu.small_runs import model_recipe, small_recipe
from tests.gpu.stand_in.card import Card
from tests.gpu.stand_in.cupy import install
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.probe import find_gpu
from tinyarith.backends.gpu.self_test import find_fault
from tinyarith.backends.gpu.table import fused_table
from tinyarith.optim.table import OPTIMIZERS


def run_sanitized(folder, cases, whole_model=False, edits=None):
    asked = [["g++", f"-print-file-name={name}"] for name in ("libasan.so", "libstdc++.so")]
    libraries = [subprocess.check_output(command, text=True).strip() for command in asked]
    if not all(Path(library).is_absolute() for library in libraries):
        pytest.skip("this g++ has no AddressSanitizer")
    environment = os.environ | {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, "-m", __name__, json.dumps([str(folder), cases, whole_model, edits])]
    return subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, text=True, capture_output=True)


def main(folder, cases, whole_model, edits):
    del os.environ["LD_PRELOAD"]  # g++ itself need not be checked
    compiler = Compiler(folder, sanitize=True, edits=edits)
    install(Card(compile=compiler), pytest.MonkeyPatch())
    device = Device(find_gpu(), "bf16")
    faults = [line for case in cases for line in op_cases.failures(device, case)]
    if whole_model:
        for optimizer in OPTIMIZERS:
            recipe = small_recipe(
                layers=1, width=8, optimizer=optimizer, tie_embeddings=optimizer == "sgd", format="carry"
            )
            faults += [find_fault(device, replace(recipe, dropout=0.2 * (optimizer == "sgd")), training=True)]
        ops, x = fused_table(device), op_cases.numbers(1, 3, 8)
        ops.to_host(ops.add(ops.to_device(x), ops.to_device(x)))
        faults += [find_fault(Device(device.gpu, "float32"), small_recipe(layers=1), training=False)]
        faults += [find_fault(Device(device.gpu, "float32"), model_recipe("any-length-grid", layers=1), training=False)]
    print(json.dumps(sorted(compiler.ran)))
    return "\n".join(filter(None, faults)) or 0


if __name__ == "__main__":
    sys.exit(main(*json.loads(sys.argv[1])))
