"""Flags that several commands take."""

from pathlib import Path
from typing import Any

from tinyarith.backends.base import Backend
from tinyarith.backends.choose import DEVICES, TABLES, choose_backend
from tinyarith.cli.runner import Arguments, Parser
from tinyarith.errors import InputError
from tinyarith.evaluation.language_model import model_of
from tinyarith.evaluation.model import Model
from tinyarith.storage.checkpoint import Checkpoint, load_checkpoint
from tinyarith.tasks.recipes import format_file, with_task


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document, and nothing else")


def add_device(parser: Parser) -> None:
    group = parser.add_argument_group("where to compute")
    group.add_argument("--device", choices=DEVICES, help="default: auto, a GPU if there is a usable one")
    group.add_argument("--no-fallback", action="store_true", help="with --device gpu, fail if there is none")
    group.add_argument("--table", choices=TABLES, help="fast (default), or the readable ops on either device")
    group.add_argument("--threads", type=int, metavar="N", help="CPU cores to use (default: all)")
    group.add_argument("--ops", type=Path, metavar="PATH", help="use a practice folder, or your own FILE.py of a block")


def add_checkpoint(parser: Parser) -> None:
    parser.add_argument("--checkpoint", metavar="MODEL", help="a file, a run or Hugging Face folder, or a shipped name")
    parser.add_argument("--format", metavar="FILE.py", help="your own format, if the model was trained on one")
    parser.add_argument("--task", metavar="FILE", help="your own task, if it is Python or its data has moved")


def backend_from(args: Arguments, **defaults: Any) -> Backend:
    if args.ops:
        from tinyarith.classroom.student_backend import StudentBackend

        return StudentBackend.open(args.ops, args.device or defaults.get("device"), not args.no_fallback)
    given = {name: getattr(args, name, None) for name in ("device", "table", "precision", "threads")}
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return choose_backend(**chosen, fallback=not args.no_fallback, processes=True)


def checkpoint_from(args: Arguments) -> Checkpoint:
    checkpoint = load_checkpoint(args.checkpoint, format_file(args.format))
    if args.format and not args.format.endswith(".py") and args.format != checkpoint.recipe.format:
        raise InputError(f"this model writes the format {checkpoint.recipe.format}, not {args.format}")
    return checkpoint._replace(recipe=with_task(checkpoint.recipe, args.task))


def model_from(args: Arguments, **defaults: Any) -> Model:
    return model_of(checkpoint_from(args), backend_from(args, **defaults))
