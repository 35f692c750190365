"""Score a model: on held-out problems, every problem, problems of a given size, or a file of yours."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tinyarith.cli import options, recipe_flags
from tinyarith.cli.printing import print_json, print_score, print_some
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.cli.sampling_flags import (
    add_sampling_flags,
    check_sampling_flags,
    models_from,
    pass_rates_line,
    with_sampling_flags,
)
from tinyarith.data.long_numbers import fold
from tinyarith.data.operators import OPERATORS
from tinyarith.errors import InputError
from tinyarith.evaluation import lengths
from tinyarith.evaluation.exhaustive import ERROR_MAP, FullReport, check_every_problem, draw_error_maps
from tinyarith.evaluation.file_score import FileReport, Remarks, score_file
from tinyarith.evaluation.generation import TextLoss, loss_on_file
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.report import Report
from tinyarith.evaluation.scoring import Miss, percent
from tinyarith.problem_files.columns import NO_COLUMN
from tinyarith.problem_files.reading import Reading
from tinyarith.problem_files.worksheets import Columns
from tinyarith.storage.checkpoint import PROVED
from tinyarith.tasks.own.plain_task import PlainTask
from tinyarith.util.outputs import check_output
from tinyarith.util.settings import flag, settings_of

SAMPLES, SAMPLES_OF_A_SIZE = 20_000, 200
_FOR_ARITHMETIC = {"prompt_field": ["--problem-column"], "completion_field": ["--answer-column"]}


def build_parser() -> Parser:
    parser = Parser("tinyarith evaluate", __doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--samples",
        type=int,
        metavar="N",
        help=f"held-out problems (default: {SAMPLES}, or {SAMPLES_OF_A_SIZE} a size)",
    )
    which.add_argument("--exhaustive", action="store_true", help="all 4,998,000 five-operation problems")
    which.add_argument("--file", type=Path, metavar="PATH", help="text lines, CSV, TSV, .xlsx or JSON")
    parser.add_argument(
        "--map", type=Path, default=Path("errors.png"), metavar="FILE.png", help="where --exhaustive draws its errors"
    )
    columns = parser.add_argument_group(
        "how --file is read", f"For arithmetic, the problem may be three columns as a,op,b, and the answer {NO_COLUMN}."
    )
    for name in settings_of(Reading):
        recipe_flags.add_flag(columns, name, *_FOR_ARITHMETIC.get(name, ()))
    sizes = parser.add_argument_group("problems of a given size")
    sizes.add_argument("--digits", metavar="SIZES", help="50x50, a list as 10x10,40x20, or a range as 5x5-50x50")
    sizes.add_argument(
        "--op", nargs="+", choices=OPERATORS, metavar="OP", help="of + - * // %% (default: all it knows)"
    )
    sizes.add_argument("--cases", choices=lengths.CASE_CHOICES, help="plain (default), all the hard cases, or one")
    sizes.add_argument("--plot", type=Path, metavar="FILE.png", help="where several sizes are drawn (lengths.png)")
    options.add_checkpoint(parser)
    options.add_json(parser)
    add_sampling_flags(parser)
    options.add_device(parser)
    return parser


def command(args: Arguments) -> None:
    check_sampling_flags(args, args.digits is not None, greedy_only="--exhaustive" if args.exhaustive else "")
    reading = Reading.of(vars(args))
    for name in () if args.file else recipe_flags.given_settings(args, settings_of(Reading)):
        raise InputError(f"{' or '.join([flag(name), *_FOR_ARITHMETIC.get(name, ())])} must go with --file")
    if args.digits is not None:
        return _score_sizes(args)
    for name in ("op", "cases", "plot"):
        if getattr(args, name) is not None:
            raise InputError(f"--{name} goes with --digits, as in --digits 50x50")
    models = models_from(args)
    model = models.first
    if isinstance(model.task, PlainTask) and not args.exhaustive:
        return _score_text(args, model, model.task, reading)
    report: Report
    if args.exhaustive:
        check_output(args.map, ERROR_MAP)
        report = check_every_problem(model, progress=True)
    elif args.file:
        report = score_file(models, args.file, progress=True, reading=reading)
    else:
        samples = max(1, len(model.task.held_out(SAMPLES))) if args.samples is None else args.samples
        report = model.evaluate(samples, progress=True)
    if args.json:
        print_json(report.to_json())
    else:
        _print(report)
    if isinstance(report, FullReport):
        draw_error_maps(report.errors, args.map)
        print(f"drew the errors in {args.map}", file=sys.stderr)


def _score_text(args: Arguments, model: Model, task: PlainTask, reading: Reading) -> None:
    if model.sampling:
        raise InputError("this model is scored by its loss, which draws nothing: to sample, use `tinyarith generate`")
    if args.file:
        loss, skipped = loss_on_file(model, task, args.file, reading)
    else:
        texts: Any = task.held_out(SAMPLES) if args.samples is None else model.held_out(args.samples)
        loss, skipped = TextLoss.of(model.predictor, texts), Remarks()
    if args.json:
        print_json(loss._asdict() | {"skipped": skipped.to_json(), "skipped_count": skipped.count})
    else:
        print(f"{'loss on the file' if args.file else 'held-out loss'}: {loss}")
        _print_remarks(f"skipped {task.pieces}", skipped)


def _score_sizes(args: Arguments) -> None:
    if args.exhaustive or args.file:
        raise InputError(
            f"--digits draws its own problems, so it cannot go with --{'file' if args.file else 'exhaustive'}"
        )
    sizes = lengths.parse_sizes(args.digits)
    if plot := args.plot or (Path("lengths.png") if len(sizes) > 1 else None):
        check_output(plot, lengths.LENGTH_PLOT)
    if passed_on := not args.checkpoint and max(map(max, sizes)) > 3:
        args.checkpoint = PROVED
    model = with_sampling_flags(options.model_from(args), args)
    samples = SAMPLES_OF_A_SIZE if args.samples is None else args.samples
    reports = lengths.score_sizes(model, sizes, args.op or (), samples, args.cases or "plain", args.seed or 0, True)
    correct, total = (sum(getattr(each.report.score, count) for each in reports) for count in ("correct", "total"))
    if args.json:
        print_json({"correct": correct, "total": total, "sizes": [each.to_json() for each in reports]})
    else:
        if passed_on:
            print(f"Beyond 999, the model {PROVED} answers.")
        for size, op, report in reports:
            right, asked = report.score.correct, report.score.total
            print(
                f"{size!s:>11}  {op:<2} {right:>7,} of {asked:>7,} right  {percent(right, asked) if asked else '':>7}"
            )
            if report.pass_rates.problems:
                print(f"{'':16}{pass_rates_line(report.pass_rates)}")
        print_some("wrong", [_line(miss) for each in reports for miss in each.report.wrong], total - correct, 5)
    if plot:
        lengths.draw_lengths(model.task, reports, plot)
        print(f"drew accuracy against length in {plot}", file=sys.stderr)


def _print(report: Report) -> None:
    score = report.score
    if isinstance(report, FullReport):
        print_score("every problem", score)
        print_score("held out", report.held_out)
        print_score("training side", report.training_side)
        if report.closest_call:
            print(f"smallest margin where one token is right: {report.smallest_margin:.3f}, in {report.closest_call}")
    elif isinstance(report, FileReport):
        _print_columns(report.columns)
        if report.taken:
            print(report.taken)
        print_score("the file", score)
        if report.long_problems:
            print(f"{report.long_problems:,} have an operand beyond 999, and the model {PROVED} answered those")
        trained = "an unknown number" if report.training_side is None else f"{report.training_side:,}"
        print(f"of these, {report.repeats:,} are repeats and {trained} lie on the model's training side")
        _print_remarks("skipped", report.skipped)
        _print_remarks("mislabelled", report.mislabelled)
    else:
        print_score("held-out problems", score)
    if report.pass_rates.problems:
        print(f"that is by majority vote. At least one of k tries is right: {pass_rates_line(report.pass_rates)}")
    print_some("wrong", [_line(miss) for miss in report.wrong], score.total - score.correct)


def _print_remarks(title: str, remarks: Remarks) -> None:
    print_some(title, [f"line {line}: {reason}" for line, reason in remarks.listed], remarks.count)


def _print_columns(columns: Columns) -> None:
    for problem, answer in columns.taken:
        print(f"took problems from {problem}, and {f'answers from {answer}' if answer else 'no column of answers'}")
    if columns.unused:
        print(f"numbers not used: {', '.join(columns.unused)} (--answer-column can name the answers)")


def _line(miss: Miss) -> str:
    problem, answer = miss
    unit = "characters" if isinstance(problem.answer, str) else "digits"
    written = "no readable answer" if answer is None else fold(problem.show(answer), unit)
    return f"{problem.folded} is {fold(problem.show(problem.answer), unit)}; the model wrote {written}"


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
