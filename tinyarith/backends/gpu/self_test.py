"""Before the fused tier is trusted with a model, it must agree with NumPy at that model's shapes."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from tinyarith.backends.gpu.decoding import decode, open_decode
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.modules import signatures
from tinyarith.backends.gpu.ops import attention
from tinyarith.backends.gpu.optim import UPDATES
from tinyarith.backends.gpu.probe import first_line
from tinyarith.backends.gpu.table import FUSED, fused_table
from tinyarith.backends.gpu.tensor import PAD
from tinyarith.backends.gpu.trainer import FusedTrainer
from tinyarith.data import micro_batches
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.introspection.compare import differences, relative_error
from tinyarith.introspection.traced import Call, traced
from tinyarith.model.config import ModelConfig
from tinyarith.model.decoding import Decoded
from tinyarith.model.open_decoding import Page
from tinyarith.model.weights import Weights, shapes_of_block
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState, first_weights
from tinyarith.training.step import loss_and_gradients
from tinyarith.training.trainer import Trainer, with_noise
from tinyarith.util.progress import progress_bar

# An op's error is a fraction of its largest output. bf16 keeps 8 bits of each input and output, and fp16 and TF32 11.
TOLERANCE = {"float32": 2e-3, "tf32": 1e-2, "fp16": 1e-2, "bf16": 5e-2, "update": 0.25, "decoding": 0.05}
WIDEST_MODEL, WIDEST_HEAD = 1024, 128  # beyond these, a row no longer fits in registers
_UNSPLIT = 10**9  # tokens in a micro-batch


def find_fault(device: Device, recipe: Recipe, training: bool) -> str:
    """Names the op that has no kernel or is wrong, or returns nothing."""
    if reason := _unsupported_shape(recipe.model_config):
        return reason
    # Two blocks, since the last one skips the prompt and the others do not.
    small = replace(recipe, layers=min(2, recipe.layers), loops=min(2, recipe.loops), batch_size=2, init="fan-in")
    small = replace(small, warmup_steps=3, max_steps=10, learning_rate=1e-3)
    weights = _random_weights(small)
    calls = [call for call in _readable_calls(small, weights) if training or call.direction == "forward"]
    if reason := _missing_kernel(calls, small, training):
        return reason
    try:
        _compile(device, small.model_config, calls)
    except Exception as error:
        return f"the kernels do not compile ({first_line(error)})"
    try:
        whole = _fault_in_steps if training else _fault_in_decoding
        return _fault_in_ops(device, calls) or whole(device, small, weights)
    except Exception as error:
        return f"{'the captured step' if training else 'decoding'} failed ({first_line(error)})"


def _unsupported_shape(config: ModelConfig) -> str:
    if config.rms_eps:
        return "a model from Hugging Face has an epsilon of its own"
    if config.width % PAD or config.width > WIDEST_MODEL:
        return f"{config.norm}_norm takes widths that are multiples of {PAD} up to {WIDEST_MODEL}, not {config.width}"
    if (hidden := shapes_of_block(config)["mlp.down"][0]) % PAD:
        return f"{config.mlp} takes widths that are multiples of {PAD}, not {hidden}"
    if config.head_width > WIDEST_HEAD:
        return f"attention takes heads up to {WIDEST_HEAD} wide, not {config.head_width}"
    return ""


def _random_weights(recipe: Recipe) -> Weights:
    """With gains of 1 and biases of 0, a kernel that ignored them would pass."""
    rng, deviations = np.random.default_rng(0), {1: 0.2, 4: 0.02}  # by axes: a norm's weights, and the grid's bias
    return {
        name: w + np.float32(deviations.get(w.ndim, 0)) * rng.standard_normal(w.shape, np.float32)
        for name, w in first_weights(recipe).items()
    }


def _readable_calls(recipe: Recipe, weights: Weights) -> list[Call]:
    calls, batch = list[Call](), recipe.data.format.encode(recipe.data.sample())
    micro_batch = micro_batches.split(with_noise(recipe, batch, 1), _UNSPLIT)[0].micro_batch
    loss_and_gradients(traced(REFERENCE, calls), recipe.model_config, weights, micro_batch)
    return calls


def _missing_kernel(calls: list[Call], recipe: Recipe, training: bool) -> str:
    missing = {call.op for call in calls} - {"add", *FUSED}
    if training:
        missing |= {rule.optimizer for rule in recipe.update_rules.values()} - UPDATES.keys()
    return f"there is no kernel for {' or '.join(sorted(missing))}" if missing else ""


def _compile(device: Device, config: ModelConfig, calls: list[Call]) -> None:
    """CuPy keeps what it has compiled on disk, so only a first run takes long enough to show the bar."""
    heads = attention.constants(device, config.head_width)
    constants = {"general": {}, "norm": dict(WIDTH=config.width), "attention": heads, "grid_attention": heads}
    kernels = signatures().keys() & {f"{call.op}_forward" for call in calls}
    modules = sorted({signatures()[kernel][0] for kernel in kernels})
    label = f"compiling GPU kernels for {device.real}"
    with progress_bar(len(modules), label, "module", leave=False, delay=0.2, mininterval=0) as bar:
        for module in modules:
            with device.gpu.active():
                device.gpu.launcher.module(module, device.real, constants[module])
            bar.update()


def _fault_in_ops(device: Device, calls: list[Call]) -> str:
    for call, error, failure in differences(calls, REFERENCE, fused_table(device)):
        if failure:
            return f"{call.op} {call.direction} failed ({first_line(failure)})"
        if not error <= TOLERANCE[device.precision]:
            return f"{call.op} {call.direction} is off by {error:.2g} at {call.name}"
    return ""


def _fault_in_steps(device: Device, recipe: Recipe, weights: Weights) -> str:
    """One eager step and two from the graph, each with its own batch and learning rate."""
    start, tolerance = TrainState.start(recipe, weights), 2 * TOLERANCE[device.precision]
    readable = Trainer(REFERENCE, recipe, start, _UNSPLIT)
    with closing(FusedTrainer(device, recipe, start, loss_scale=64.0)) as fused:
        for step in (1, 2, 3):
            batch = draw_batch(recipe, HardProblems(), step)[1]
            found, expected = (
                (each.loss, each.grad_norm) for each in (fused.step(batch, step), readable.step(batch, step))
            )
            if not np.allclose(found, expected, rtol=tolerance):
                return f"the {'captured' if step > 1 else 'whole'} step gives another loss or gradient norm"
        ours, theirs = (trainer.snapshot().weights for trainer in (fused, readable))
    for name, before in weights.items():
        # AdamW moves a weight as far for a tiny gradient as for a large one, so single weights may differ.
        if not abs(ours[name] - theirs[name]).mean() <= TOLERANCE["update"] * abs(theirs[name] - before).mean():
            return f"{recipe.update_rules[name].optimizer} moves {name} differently"
    return ""


def _fault_in_decoding(device: Device, recipe: Recipe, weights: Weights) -> str:
    """The prompt, one eager token and two from the graph."""
    format, config = recipe.data.format, recipe.model_config
    job = format.prompts(recipe.data.sample())[0]
    job = job._replace(steps=min(job.steps, 4))

    def decode_on(ops: OpTable) -> Decoded:
        if format.end is None:
            return decode(ops, config, ops.load(weights), job.tokens, job.steps, job.places)
        return open_decode(ops, config, ops.load(weights), Page(job.tokens, *format.follow(job), end=-1))

    found, expected = decode_on(fused_table(device)), decode_on(REFERENCE)
    error = (found.tokens != expected.tokens).any() + relative_error(found.margins, expected.margins)
    return "" if error <= TOLERANCE["decoding"] else "decoding writes other tokens"
