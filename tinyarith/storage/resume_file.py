"""The file that `--resume` reads: the weights, the optimiser's moments, the replay pool and the step."""

import json
from pathlib import Path

from tinyarith.data.replay import HardProblems
from tinyarith.errors import InputError
from tinyarith.model.weights import Weights
from tinyarith.storage.checkpoint import check_weights, header, read_header
from tinyarith.storage.pretrained import base_weights, without_base
from tinyarith.storage.tensor_file import read_tensors, write_tensors
from tinyarith.storage.version_1 import MISSING_RUN_STATE
from tinyarith.tasks.user_format import FormatFile
from tinyarith.training.losses import model_weights
from tinyarith.training.state import RunState, TrainState

_STORED_AS = {"m": "means", "v": "squares"}  # the file format's names for these moments


def save_state(state: RunState, path: Path) -> None:
    weights, moments = state.train_state
    weights = without_base(state.recipe, weights)
    parts = {"weights": weights, "hard": {"pool": state.hard.pool, "waiting": state.hard.waiting}}
    parts |= {_STORED_AS.get(moment, moment): tensors for moment, tensors in moments.items()}
    tensors = {f"{part}/{name}": x for part, named in parts.items() for name, x in named.items()}
    rest = {name: getattr(state, name) for name in MISSING_RUN_STATE}
    write_tensors(path, tensors, header(state.recipe, state.step) | {"run": json.dumps(rest)})


def load_state(path: Path, format_file: FormatFile | None = None) -> RunState:
    stored, metadata = read_tensors(path)
    recipe, step = read_header(path, metadata, format_file)
    if "run" not in metadata:
        raise InputError(f"{path} holds only a model, and not what a run needs to go on")

    def part(prefix: str) -> Weights:
        return {name.split("/")[1]: x for name, x in stored.items() if name.startswith(prefix + "/")}

    weights = base_weights(recipe) | part("weights")
    check_weights(path, recipe, model_weights(weights))
    names = {moment for rule in recipe.update_rules.values() for moment in rule.moments}
    train_state = TrainState(weights, {name: part(_STORED_AS.get(name, name)) for name in sorted(names)})
    return RunState(
        recipe, train_state, step, HardProblems(**part("hard")), **MISSING_RUN_STATE | json.loads(metadata["run"])
    )
