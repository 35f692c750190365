"""Run one training step on some problems, list its ops, and open any of them."""

import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tinyarith.backends.choose import DEVICES, TABLES, check_threads, choose_backend
from tinyarith.backends.cpu.threads import one_blas_thread
from tinyarith.classroom.auditing import checks, page, text
from tinyarith.classroom.auditing.arithmetic import explain
from tinyarith.classroom.auditing.cells import Cell, find_cell, shown_tensors
from tinyarith.classroom.auditing.record import RecordedOp
from tinyarith.classroom.tracing import Trace, trace
from tinyarith.cli import options, recipe_flags
from tinyarith.cli.printing import print_json
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.errors import InputError
from tinyarith.storage.checkpoint import Checkpoint
from tinyarith.storage.tensor_file import check_tensor_output
from tinyarith.tasks.recipes import default_preset, make_recipe
from tinyarith.training.footprint import check_memory
from tinyarith.training.recipe import Recipe
from tinyarith.util.outputs import check_output
from tinyarith.util.settings import flag
from tinyarith.util.shell import command_line, without_folders

_FRESH = ["digits", "scripts", *recipe_flags.MODEL, "optimizer", "dropout"]
_FILES = ["checkpoint", "task", "format", "ops", "loss"]


def build_parser() -> Parser:
    parser = Parser("tinyarith audit", __doc__)
    parser.add_argument("problems", nargs="+", metavar="PROBLEM", help='such as "123*45"; several make one batch')
    parser.add_argument(
        "--completion", action="append", metavar="TEXT", help="for a task of your own: give one for each prompt"
    )
    parser.add_argument("--op", metavar="NAME", help="open one op, such as blocks.0.attn")
    parser.add_argument("--at", metavar="CELL", help='with --op, work out this number, such as "probs[0,1,8,3]"')
    parser.add_argument("--full", action="store_true", help="print every row and column of a tensor")
    parser.add_argument("--step", action="store_true", help="show the ops one at a time, waiting for Enter")
    parser.add_argument("--check", action="store_true", help="test every backward against finite differences")
    parser.add_argument("--compare", choices=TABLES, help="replay each op on this table, and show the difference")
    parser.add_argument("--device", choices=DEVICES, default="cpu", help="where --compare's table runs (default: cpu)")
    parser.add_argument("--no-fallback", action="store_true", help="with --device gpu, fail if there is none")
    parser.add_argument("--table", choices=TABLES, help="an audit opens the readable ops: see --compare for the others")
    parser.add_argument("--threads", type=int, metavar="N", help="the most CPU cores to use. An audit needs only one")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page for a projector")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write every tensor to a safetensors file")
    parser.add_argument("--ops", type=Path, metavar="PATH", help="audit a practice folder, or your FILE.py of a block")
    parser.add_argument("--loss", type=Path, metavar="FILE.py", help="add your own loss terms to the step")
    options.add_json(parser)
    options.add_checkpoint(parser)
    parser.add_argument("--fresh", action="store_true", help="untrained weights, in place of a checkpoint")
    recipe_flags.add_recipe_flags(parser, {"with --fresh, beside --preset, --task and --format": _FRESH})
    return parser


def command(args: Arguments) -> int:
    if args.at and not args.op:
        raise InputError("--at picks a number of one op, so it needs --op")
    if args.step and args.json:
        raise InputError("--step waits for a person, so it cannot go with --json")
    if args.table == "fast":
        raise InputError("an audit opens the readable ops: --compare fast compares the fast ones with them")
    check_threads(args.threads)
    if args.html and args.save and args.html.resolve() == args.save.resolve():
        raise InputError(f"--html and --save both name {args.save}, and each needs a file of its own")
    if args.html:
        check_output(args.html, page.KIND)
    if args.save:
        check_tensor_output(args.save, "trace")
    with one_blas_thread():  # so that the number of cores changes no bit
        return _audit(args)


def _audit(args: Arguments) -> int:
    step = trace(args.problems, _model(args), ops=args.ops, completions=args.completion, loss=args.loss)
    if args.op:
        step.rows_of(args.op)
    cell = find_cell(step, args.op, args.at) if args.at else None

    tests: dict[str, tuple[str, list[checks.Finding]]] = {}
    if args.check:
        tests["check"] = "Each gradient against finite differences, in float64:", step.check()
    if args.compare or args.device == "gpu":
        other = choose_backend(
            args.device, args.compare or "fast", "float32", args.threads, fallback=not args.no_fallback
        )
        found = checks.compare(step, other)
        tests["compare"] = f"Each op against the same op on {other.description}:", found

    if args.save:
        step.save(args.save)
    if args.html:
        step.save_html(args.html, args.op, args.at, command=_command_for_a_cell(args))
    if args.json:
        results = {name: [finding._asdict() for finding in found] for name, (_, found) in tests.items()}
        print_json(_finite(_document(step, args.op, cell) | results))
    else:
        _show(step, args, cell, listed=not tests)
        for title, found in tests.values():
            _print(["", *text.findings(title, found, "agree")])
    for path in filter(None, (args.html, args.save)):
        print(f"saved {path}", file=sys.stderr)
    return int(not all(finding.passed for _, found in tests.values() for finding in found))


def _model(args: Arguments) -> Recipe | Checkpoint:
    if args.fresh and args.checkpoint:
        raise InputError("--fresh makes its own weights, so it cannot go with --checkpoint")
    if args.fresh:
        settings = recipe_flags.given_settings(args, [*_FRESH, "task", "format"])
        recipe = make_recipe(args.preset or default_preset(settings, needs_adamw=True), **settings)  # as in the lessons
        check_memory(recipe, 1)
        return recipe
    if given := recipe_flags.given_settings(args, [*_FRESH, "preset"]):
        raise InputError(f"{flag(min(given))} shapes a new model, so it needs --fresh")
    return options.checkpoint_from(args)


def _command_for_a_cell(args: Arguments) -> page.Command:
    """It has the flags that decide the step's numbers. The page may be shared, so it holds no absolute path."""
    words = ["--fresh"] * args.fresh + [f"--completion={each}" for each in args.completion or ()]
    for name, value in recipe_flags.given_settings(args, [*_FILES, "preset", *_FRESH]).items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [flag(name), without_folders(value) if name in _FILES else str(value)]
    before, after = [*args.problems, *words], ""
    if any(problem.startswith("-") for problem in args.problems):  # it would be taken for a flag
        before, after = words, f" -- {command_line(*args.problems)}"
    return f"{command_line('tinyarith', 'audit', *before)} --op ", ' --at "', f'"{after}'


def _show(step: Trace, args: Arguments, cell: Cell | None, listed: bool) -> None:
    _print(text.heading(step))
    if args.step:
        _walk(step, args.op, args.full)
    elif args.op:
        _print(["", *text.opened(step, args.op, cell, args.full)])
    elif listed:
        _print(["", *text.listing(step), "--op NAME opens one."])


def _walk(step: Trace, first: str | None, full: bool) -> None:
    rows = step.rows[step.rows.index(step.rows_of(first)[0]) if first else 0 :]
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        _print(["", *text.stepped(step, row, full)])
        if following:
            print(f"Enter for {following.name} {following.direction}, q to stop: ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() == "q":
                return


def _print(lines: Iterable[str]) -> None:
    print("\n".join(lines), flush=True)


def _document(step: Trace, op: str | None, cell: Cell | None) -> dict[str, Any]:
    document = {
        "problems": [str(problem) for problem in step.problems],
        "loss": step.loss,
        "loss_terms": step.loss_terms,
        "own_ops": step.backend.own_ops,
        "ops": [_row_json(step, row) for row in step.rows],
    }
    if op:
        document["tensors"] = [
            {"name": name, "pass": row.direction, "role": role, "axes": axes, "values": values.tolist()}
            for row in step.rows_of(op)
            for name, values, axes, role in shown_tensors(row, cell)
        ]
    if op and cell:
        document["at"] = {"cell": str(cell), "value": cell.value, "working": explain(step, op, cell).lines}
    return document


def _row_json(step: Trace, row: RecordedOp) -> dict[str, Any]:
    shape, axes = row.output.values.shape, row.output.axes
    if row.direction == "update":
        shape, axes = (sum(each.size for each in row.arrays("clipped")),), ("parameters",)
    values, gradient = step.sizes(row)
    found = {"name": row.name, "pass": row.direction, "op": row.op, "shape": shape, "axes": axes, "flops": row.flops}
    return found | {"values_rms": values, "gradient_rms": gradient, "file": row.file, "line": row.line}


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
