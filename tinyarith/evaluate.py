"""Score a model by exact match: on held-out problems, on every problem, or on a file of yours."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tinyarith.cli import options
from tinyarith.cli.printing import print_json, print_score, print_some
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.evaluation.exhaustive import FullReport, check_every_problem, draw_error_maps
from tinyarith.evaluation.file_score import FileReport, score_file
from tinyarith.evaluation.report import Report


def build_parser() -> Parser:
    parser = Parser("tinyarith evaluate", __doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--samples", type=int, default=20_000, metavar="N", help="held-out problems (default: 20000)")
    which.add_argument("--exhaustive", action="store_true", help="all 4,998,000 five-operation problems")
    which.add_argument("--file", type=Path, metavar="PATH", help="text lines, CSV, TSV, JSON Lines or JSON")
    parser.add_argument(
        "--map", type=Path, default=Path("errors.png"), metavar="FILE.png", help="where --exhaustive draws its errors"
    )
    options.add_checkpoint(parser)
    options.add_json(parser)
    options.add_device(parser)
    return parser


def command(args: Arguments) -> None:
    model = options.model_from(args)
    report: Report
    if args.exhaustive:
        options.check_writable(args.map)
        report = check_every_problem(model, progress=True)
    elif args.file:
        report = score_file(model, args.file, progress=True)
    else:
        report = model.evaluate(args.samples, progress=True)
    if args.json:
        print_json(report.to_json())
    else:
        _print(report)
    if isinstance(report, FullReport):
        draw_error_maps(report.errors, args.map)
        print(f"drew the errors in {args.map}", file=sys.stderr)


def _print(report: Report) -> None:
    score = report.score
    if isinstance(report, FullReport):
        print_score("every problem", score)
        print_score("held out", report.held_out)
        print_score("training side", report.training_side)
        if report.closest_call:
            print(f"smallest margin where one token is right: {report.smallest_margin:.3f}, in {report.closest_call}")
    elif isinstance(report, FileReport):
        print_score("the file", score)
        print(f"of these, {report.repeats:,} are repeats and {report.training_side:,} lie on the model's training side")
        for title, remarks in (("skipped", report.skipped), ("mislabelled", report.mislabelled)):
            print_some(title, [f"line {line}: {reason}" for line, reason in remarks.listed], remarks.count)
    else:
        print_score("held-out problems", score)
    wrong = [
        f"{problem} is {problem.answer}; the model wrote {'no readable answer' if answer is None else answer}"
        for problem, answer in report.wrong
    ]
    print_some("wrong", wrong, score.total - score.correct)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
