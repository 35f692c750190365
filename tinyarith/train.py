"""Train a model, or go on with a run that was stopped."""

import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from tinyarith.backends.base import Backend
from tinyarith.backends.choose import PRECISIONS
from tinyarith.cli import options, recipe_flags
from tinyarith.cli.printing import print_json, print_samples, print_score
from tinyarith.cli.recipe_flags import DATA, MODEL, TRAINING
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.data.text.task import ListedTask
from tinyarith.errors import InputError
from tinyarith.evaluation.generation import generate
from tinyarith.evaluation.model import Model
from tinyarith.jobs import tensorboard
from tinyarith.jobs.fine_tuning import preset_for, shape_of
from tinyarith.jobs.run import Outcome, begin, check_terms, run
from tinyarith.model.weights import count_parameters
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.storage.run_folder import RunFolder, check_name
from tinyarith.tasks.own.plain_task import PlainTask
from tinyarith.tasks.own.task import OwnTask
from tinyarith.tasks.recipes import default_preset, format_file, make_recipe, with_task
from tinyarith.tasks.running_text.task import RunningText
from tinyarith.terms.loss_file import with_loss_again
from tinyarith.training.footprint import count_trained
from tinyarith.training.state import RunState
from tinyarith.util.progress import duration
from tinyarith.util.settings import flag

_SETTINGS = [*DATA, *MODEL, *TRAINING]
SAMPLE_TEMPERATURE = 0.8


def build_parser() -> Parser:
    parser = Parser("tinyarith train", __doc__)
    parser.add_argument("--run-name", metavar="NAME", help="the run's folder (default: a fresh name)")
    parser.add_argument("--runs-dir", type=Path, metavar="FOLDER", help="where it goes (default: runs)")
    parser.add_argument("--resume", type=Path, metavar="RUN_FOLDER", help="go on from this run's last save")
    parser.add_argument("--init-params", metavar="FILE", help="start from this model, or Hugging Face folder")
    parser.add_argument("--precision", choices=PRECISIONS, help="on a GPU (auto: bf16, or fp16 on a T4)")
    parser.add_argument("--tensorboard", action="store_true", help="also log the metrics there, in the run's folder")
    options.add_json(parser)
    recipe_flags.add_recipe_flags(parser, {"the data": DATA, "the model": MODEL, "training": TRAINING})
    options.add_device(parser)
    return parser


def command(args: Arguments) -> None:
    if args.tensorboard:
        tensorboard.writer_class()  # if it is missing, say so before a folder is made
    outcome, backend = _resume(args) if args.resume else _start(args)
    samples = []
    if outcome.text_loss:
        model = Model(outcome.checkpoint, backend).with_sampling(SAMPLE_TEMPERATURE)
        samples = generate(model)
    if args.json:
        print_json(outcome.to_json() | ({"samples": [sample.text for sample in samples]} if samples else {}))
        return
    summary = outcome.to_json()
    print(f"{summary['steps']:,} steps on {summary['examples']:,} examples in {duration(outcome.seconds)}")
    if outcome.score.total:
        print_score("held-out problems", outcome.score)
    if outcome.text_loss:
        print(f"held-out loss: {outcome.text_loss}\nat temperature {SAMPLE_TEMPERATURE}, it writes:\n")
        print_samples(model, samples)
        print()
    if summary.get("proved"):
        before = f"{summary['wrong_before']:,} were wrong before it trained on them"
        print(f"proved right at every length: none of {summary['cases']:,} cases is wrong ({before})")
    elif "proved" in summary:
        print("NOT PROVED: `tinyarith prove` says why. Train again with more --max-steps or another --seed")
    print(f"saved {outcome.path}")


def _start(args: Arguments) -> tuple[Outcome, Backend]:
    runs = args.runs_dir or Path("runs")
    if args.run_name is not None:
        check_name(runs, args.run_name)
    settings = recipe_flags.given_settings(args, [*_SETTINGS, "init_params"])
    backend = options.backend_from(args)
    start = load_checkpoint(args.init_params, format_file(args.format)) if args.init_params else None
    preset = args.preset or (start and preset_for(start, settings)) or default_preset(settings, bool(args.ops))
    recipe = make_recipe(preset, **settings)
    state = begin(shape_of(start.recipe, recipe, settings) if start else recipe, backend, start)
    with closing(RunFolder.create(runs, args.run_name, state)) as folder:
        return _run(args, state, backend, folder)


def _resume(args: Arguments) -> tuple[Outcome, Backend]:
    folder, state = RunFolder.reopen(args.resume, format_file(args.format))
    with closing(folder):
        settings = recipe_flags.given_settings(args, [*_SETTINGS, "preset", "init_params"])
        if state.recipe.format_file:
            del settings["format"]  # its text has been checked, and the file may have any name
        if isinstance(state.recipe.data, OwnTask):
            state.recipe = with_task(state.recipe, settings.pop("task", None))
        state.recipe = with_loss_again(state.recipe, settings.pop("loss", None))
        state.recipe = state.recipe.resumed_with(settings)
        state.recipe.data.training_side(1)  # a task's file that has gone or changed is refused here
        place = args.resume.resolve()
        for name, given, has in (
            ("run_name", args.run_name, place.name),
            ("runs_dir", args.runs_dir and args.runs_dir.resolve(), place.parent),
        ):
            if given not in (None, has):
                raise InputError(f"{flag(name)} {given} contradicts the run being resumed, which has {has}")
        backend = options.backend_from(args, **state.options)
        if backend.own_ops != state.recipe.own_ops:
            wanted = ", ".join(state.recipe.own_ops) or "none"
            raise InputError(f"--ops contradicts the run being resumed, whose own ops are: {wanted}")
        backend.check_computes(state.recipe)
        if state.recipe.changed_ops is not None:
            for name in backend.changed_ops(state.recipe).keys() - state.recipe.changed_ops.keys():
                raise InputError(f"--ops contradicts the run being resumed, whose {name} computed what ours does")
        check_terms(state, backend)
        return _run(args, state, backend, folder)


def _run(args: Arguments, state: RunState, backend: Backend, folder: RunFolder) -> tuple[Outcome, Backend]:
    _announce(state, backend, folder)
    with tensorboard.logger(folder.path, state.step) if args.tensorboard else nullcontext() as callback:
        return run(state, backend, folder, callback, resumed=bool(args.resume)), backend


def _announce(state: RunState, backend: Backend, folder: RunFolder) -> None:
    recipe = state.recipe
    print(
        f"{folder.path}: {count_parameters(recipe.model_config):,} parameters, format {recipe.format}, "
        f"{recipe.max_steps:,} steps of {recipe.batch_size:,}{f', from step {state.step:,}' if state.step else ''}, "
        f"on {backend.describe(recipe)}",
        file=sys.stderr,
    )
    if recipe.lora:
        print(f"LoRA of rank {recipe.lora} trains {count_trained(recipe.model_config):,} of them", file=sys.stderr)
    task = recipe.data
    if isinstance(task, OwnTask) and task.file.taken:
        print(f"{recipe.task}: {task.file.taken}", file=sys.stderr)
    if isinstance(task, ListedTask | RunningText):
        training, held_out = map(len, task.sides)
        unit = "characters" if isinstance(task, RunningText) else "items" if isinstance(task, PlainTask) else "prompts"
        sides = f"{training:,} {unit} to train on, {held_out:,} held out"
        print(f"{recipe.task}: {sides}, {len(task.format.tokenizer)} tokens", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
