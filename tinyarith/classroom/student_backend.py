"""The back end behind `--ops`: the readable table, with a user's functions in place of ours."""

import functools
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from tinyarith.backends.base import Backend, Job, Result
from tinyarith.backends.choose import choose_backend
from tinyarith.classroom.exercises import folder as practice_folder
from tinyarith.classroom.exercises import student_file
from tinyarith.classroom.exercises.bound_ops import Cache, CachedModel
from tinyarith.classroom.exercises.catalogue import TOPICS, OpTopic
from tinyarith.classroom.exercises.guard import SECONDS
from tinyarith.classroom.exercises.neighbours import run_beside
from tinyarith.classroom.exercises.topic import Function, unpack
from tinyarith.classroom.exercises.verdict import CANNOT_RUN, Status
from tinyarith.classroom.exercises.worker import mark_in_worker
from tinyarith.classroom.fingerprints import changed_forwards
from tinyarith.classroom.student_block import StudentBlock
from tinyarith.data import micro_batches
from tinyarith.errors import InputError
from tinyarith.introspection.traced import Call, traced
from tinyarith.model import decoding, transformer
from tinyarith.model.calls import of_block
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, shapes
from tinyarith.ops.arrays import Array, array_module
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import REFERENCE, OpTable
from tinyarith.optim.table import READABLE, OptimTable
from tinyarith.text_files import read_text
from tinyarith.training.recipe import Recipe
from tinyarith.training.state import TrainState, first_weights
from tinyarith.training.trainer import Trainer
from tinyarith.user_code import describe_error, keep_source

Functions = dict[str, Function]  # by the name of the exercise
log = logging.getLogger(__name__)


class StudentBackend(Backend):
    """`base` runs the readable ops, on the CPU or as the GPU's plain tier."""

    def __init__(self, functions: Functions, base: Backend | None = None) -> None:
        self.own_ops, self.functions, self.base = tuple(functions), functions, base or Backend()
        theirs = {name: self.base.on_device(_reporting(name, function)) for name, function in functions.items()}
        written = {name.partition(".")[0] for name in theirs}
        ops: dict[str, Any] = {
            name: _op(topic, theirs) for name, topic in TOPICS.items() if name in written and isinstance(topic, OpTopic)
        }
        updates = {name: theirs.get(name, update) for name, update in READABLE.updates.items()}
        optim = OptimTable(
            theirs.get("clipping", READABLE.clip), theirs.get("schedule", READABLE.learning_rate), updates
        )
        table = replace(self.base.ops, name="student", **ops) if ops else self.base.ops
        self.block = StudentBlock(theirs.get("block.forward"), theirs.get("block.backward"))
        if "block" in written:
            table = replace(table, block=self.block, new_cache=Cache)
        super().__init__(table, optim, _decoder(theirs["decoding"]) if "decoding" in theirs else decoding.decode)
        self.base.ops, self.base.optim = table, optim
        self.device, self.host_tokens = self.base.device, self.base.host_tokens

    @classmethod
    def open(cls, path: Path, device: str | None = None, fallback: bool = True, source: str = "") -> Self:
        """A practice folder or one file. A user's code may be for NumPy alone, so a GPU must be asked for by name."""
        functions = _from_file(path, source or read_text(path)) if path.suffix == ".py" else _from_folder(path)
        if device != "gpu" or (base := choose_backend(device, "reference", fallback=fallback)).device != "gpu":
            return cls(functions)
        if "decoding" in functions:
            raise InputError("your decoding.py works on NumPy arrays, so it cannot go with --device gpu")
        return cls(functions, base)

    @property
    def readable(self) -> "StudentBackend":
        return self if self.device == "cpu" else StudentBackend(self.functions)

    def trainer(self, recipe: Recipe, state: TrainState, loss_scale: float | None = None) -> Trainer:
        return self.base.trainer(recipe, state)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        return map(self.base.on_device(work), jobs)

    def adopt(self, recipe: Recipe) -> Recipe:
        recipe = replace(recipe, own_ops=self.own_ops, block_shapes=self.block.shapes(recipe.model_config))
        return replace(recipe, changed_ops=self.changed_ops(recipe) if self.own_ops else None)

    def first_weights(self, recipe: Recipe) -> Weights:
        """Whatever a block leaves as it is starts as it would in our model, so that the two compare fairly."""
        ours, rng = first_weights(replace(recipe, block_shapes=None)), np.random.default_rng([recipe.seed, 0, 4])
        for layer in range(recipe.layers):
            own = self.block.first_weights(recipe.model_config, of_block(ours, layer), rng)
            ours |= {f"blocks.{layer}.{name}": weight for name, weight in own.items()}
        return {name: ours[name] for name in shapes(recipe.model_config)}

    def check_computes(self, recipe: Recipe) -> None:
        if self.own_ops and self.block.shapes(recipe.model_config) != recipe.block_shapes:
            raise InputError("the block that --ops gives has other weights than this model was trained with")
        super().check_computes(recipe)

    def changed_ops(self, recipe: Recipe) -> dict[str, list[float]]:
        forwards = [name.removesuffix(".forward") for name in self.own_ops if name.endswith(".forward")]
        return changed_forwards(self.readable.ops, forwards, recipe)

    def describe(self, recipe: Recipe) -> str:
        """The description names only those of the student's functions that this recipe calls."""
        names, used = [], _topics_used(recipe)
        for topic in (topic for topic in TOPICS.values() if topic.name in used):
            own = [exercise for exercise in topic.exercises if exercise in self.own_ops]
            names += [topic.name] if len(own) > 1 else own
        place = "the CPU" if self.device == "cpu" else self.base.description
        return f"{place}, with your {', '.join(names)}" if names else self.base.description


def _from_folder(folder: Path) -> Functions:
    """Every exercise that has been started, even one that is wrong, since that may be an experiment."""
    topics = [topic for topic in practice_folder.topics_in(folder).values() if topic in TOPICS.values()]
    started = [each for each in mark_in_worker(folder, topics, SECONDS) if each.status != Status.NOT_STARTED]
    if broken := [verdict for verdict in started if verdict.status in CANNOT_RUN]:
        hint = ". If it has weights or settings of its own, give --ops the file" * ("block" in broken[0].exercise)
        raise InputError(f"your {broken[0].exercise} cannot be used: {broken[0].message}{hint}")
    failing = [verdict.exercise for verdict in started if not verdict.passed]
    if failing and not (folder / practice_folder.HUNT_FILE).exists():
        log.warning(f"using your {', '.join(failing)}, which `practice check` does not pass")
    if not started:
        log.warning(f"no built-in exercise in {folder} has been started, so every op is ours")
    return load_functions(folder, [verdict.exercise for verdict in started])


def _from_file(path: Path, source: str) -> Functions:
    """A file that is named after an exercise takes that one's place, and any other is a block. Nothing is marked."""
    keep_source(str(path), source)
    with redirect_stdout(sys.stderr):
        topic, names = TOPICS.get(path.stem, TOPICS["block"]), run_beside(path, source)
    if missing := [function for function in topic.functions if not callable(names.get(function))]:
        raise InputError(f"{path} takes the place of our {topic.name}, so it must define {' and '.join(missing)}")
    return {exercise: names[function] for exercise, function in topic.exercises.items()}


def _topics_used(recipe: Recipe) -> set[str]:
    small, calls = replace(recipe, layers=1, block_shapes=None), list[Call]()
    batch = micro_batches.whole(recipe.data.format.encode(recipe.data.sample()[:1]))
    table = traced(REFERENCE, calls)
    transformer.forward(table, small.model_config, first_weights(small), batch.tokens, places=batch.places)
    used = {call.op for call in calls} | {rule.optimizer for rule in recipe.update_rules.values()}
    used |= {"dropout"} if recipe.dropout else set()
    used |= {"decoding"} if recipe.data.format.end is None else set()  # our own loop writes up to an end token
    return used | {"block", "cross_entropy", "clipping", "schedule"}


def load_functions(folder: Path, exercises: Iterable[str]) -> Functions:
    wanted, found = set(exercises), Functions()
    for topic in TOPICS.values():
        if names := {exercise: function for exercise, function in topic.exercises.items() if exercise in wanted}:
            with redirect_stdout(sys.stderr):
                functions = student_file.load(folder / f"{topic.name}.py", topic.functions).functions
            found |= {exercise: functions[function] for exercise, function in names.items()}
    return found


def _reporting(exercise: str, function: Function) -> Function:
    """Wrap a student's function, so that an error is reported in one line and what it prints goes to stderr."""
    file = getattr(getattr(function, "__code__", None), "co_filename", exercise)

    @functools.wraps(function)
    def reporting(*arguments: Any) -> Any:
        try:
            with redirect_stdout(sys.stderr):
                return function(*arguments)
        except (InputError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise InputError(describe_error(file, f"your {exercise}", error)) from None

    return reporting


def _op(topic: OpTopic, theirs: Functions) -> SimpleNamespace:
    """Results keep the precision of the inputs, though a stray float64 constant may have widened them."""
    ours, spec = topic.solution, topic.spec
    own_forward, own_backward = theirs.get(f"{topic.name}.forward"), theirs.get(f"{topic.name}.backward")
    run_forward, run_backward = own_forward or ours.forward, own_backward or ours.backward

    @functools.wraps(run_forward)
    def forward(*inputs: Any) -> tuple[Any, Any]:
        y, saved = topic.split(run_forward(*inputs))
        if own_forward and (saved is None or not own_backward):
            saved = ours.forward(*inputs)[1]
        xp, dtype = array_module(inputs[0]), inputs[0].dtype
        outputs = [xp.asarray(part, dtype) for part in unpack(y, list(spec.outputs))]
        return Losses(*outputs) if len(outputs) > 1 else outputs[0], (saved, xp, dtype)

    @functools.wraps(run_backward)
    def backward(dy: Any, kept: tuple[Any, Any, Any]) -> Any:
        saved, xp, dtype = kept
        grads = [xp.asarray(grad, dtype) for grad in unpack(run_backward(dy, saved), list(spec.gradients))]
        return tuple(grads) if len(grads) > 1 else grads[0]

    return SimpleNamespace(forward=forward, backward=backward)


def _decoder(loop: Function) -> Callable[..., decoding.Decoded]:
    def decode(
        ops: OpTable,
        config: ModelConfig,
        w: Weights,
        prompts: Array,
        steps: int,
        places: Array | None = None,
        shift: int = 0,
    ) -> decoding.Decoded:
        rows, length = prompts.shape
        model = CachedModel(ops, config, w, rows, length + steps, places, shift)
        tokens = np.asarray(loop(model, prompts, steps)).astype(np.int64)
        if tokens.shape != (rows, steps) or not 0 <= tokens.min() <= tokens.max() < config.vocab_size:
            raise InputError(f"your decoding should return {rows} rows of {steps} token ids")
        return decoding.Decoded(tokens, model.margins[:, length - 1 : -1])

    return decode
