"""Watch a model work a problem out. With no problem given, it reads one from each line of stdin."""

import io
import itertools
import logging
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from tinyarith.cli import options
from tinyarith.cli.printing import print_json
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.data.problem_files import line_entries
from tinyarith.data.problems import Problem
from tinyarith.errors import InputError
from tinyarith.evaluation.file_score import FileReport, nothing_to_score, take_entry
from tinyarith.evaluation.model import Model, Reply
from tinyarith.text_files import lines_of

MOST_RANDOM = 100_000
log = logging.getLogger("tinyarith.ask")


def build_parser() -> Parser:
    parser = Parser("tinyarith ask", __doc__)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help='such as "905%%37" or "What is 12 times 7?"')
    parser.add_argument("--check-random", type=int, metavar="N", help="ask N random held-out problems")
    options.add_checkpoint(parser)
    options.add_json(parser)
    options.add_device(parser)
    return parser


def command(args: Arguments) -> None:
    if args.device == "auto":
        args.device = None  # waking a GPU takes longer than answering
    model, remarks = options.model_from(args, device="cpu"), FileReport()
    problems = [model.accept(text) for text in args.problems]
    if args.check_random is not None:
        problems += _random_problems(model, args.check_random)

    results, right, total = [], 0, 0
    for group in [problems] if problems else _from_stdin(model, remarks):
        for reply in model.ask_many(group):
            if not model.task.is_familiar(reply.problem):
                log.warning(f"{reply.problem} is new ground: this model was trained on {model.task.description}")
            right, total = right + reply.correct, total + 1
            if args.json:
                results.append(reply.to_json())
            else:
                print(_verdict(reply) if args.check_random else _working(reply), flush=True)
    if not total:
        raise nothing_to_score("stdin", remarks.skipped)
    if args.json:
        print_json({"results": results, "correct": right, "total": total, "skipped": remarks.skipped.to_json()})
    elif total > 1:
        print(f"{right:,} of {total:,} right")


def _random_problems(model: Model, count: int) -> list[Problem]:
    if not 1 <= count <= MOST_RANDOM:
        raise InputError(f"--check-random must be from 1 to {MOST_RANDOM:,}, not {count}")
    pool = model.task.held_out(MOST_RANDOM)
    return list(
        pool[np.random.default_rng().permutation(len(pool))[:count]] if len(pool) >= count else model.held_out(count)
    )


def _from_stdin(model: Model, remarks: FileReport) -> Iterator[list[Problem]]:
    typed = sys.stdin.isatty()
    if typed:
        print(f"Type one problem a line ({model.task.description}).", file=sys.stderr)
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)

    def accepted() -> Iterator[Problem]:
        for entry in line_entries(lines_of(sys.stdin, "stdin")):
            if problem := take_entry(model, entry, remarks):
                yield problem
            elif remarks.skipped.count == len(remarks.skipped.listed):
                log.warning(f"skipped line {entry.line}: {remarks.skipped.listed[-1][1]}")

    problems = accepted()
    while group := list(itertools.islice(problems, 1 if typed else 1000)):
        yield group


def _verdict(reply: Reply) -> str:
    a, op, b, _ = reply.problem
    if reply.correct:
        return f"{a} {op} {b} = {reply.answer}   right"
    said = "has no readable answer" if reply.answer is None else f"= {reply.answer}"
    return f"{a} {op} {b} {said}   WRONG: it is {reply.problem.answer}; first wrong step: {reply.first_wrong_step}"


def _working(reply: Reply) -> str:
    paper = [*(f"    {line}" for line in reply.paper), ""] if reply.paper else []
    return "\n".join([f"{reply.problem}: the model writes {reply.text}", "", *paper, _verdict(reply), ""])


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
