"""Write the ops of a transformer yourself, and be told which mistake you made."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from tinyarith.classroom.exercises import folder, hunt
from tinyarith.classroom.exercises.catalogue import TOPICS
from tinyarith.classroom.exercises.guard import SECONDS
from tinyarith.classroom.exercises.verdict import Status
from tinyarith.cli import options
from tinyarith.cli.printing import print_json
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.errors import InputError

LONGEST_TIMEOUT = 3600
_CURVE_ROWS = 8


def build_parser() -> Parser:
    parser = Parser("tinyarith practice", __doc__)
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, purpose: str) -> Parser:
        added = actions.add_parser(name, help=purpose, description=purpose)
        options.add_json(added)
        return added

    def add_forward(to: Parser, purpose: str) -> None:
        to.add_argument("--forward", type=Path, action="append", default=[], metavar="FILE.py", help=purpose)

    start = action("start", "write a stub for each exercise; work that is there already is kept")
    start.add_argument("folder", type=Path, metavar="FOLDER")
    add_forward(start, "a teacher's own op: write only the stub for the backward of this file's forward")
    solved = "write our solution in place of this stub, to experiment on, as in --solved block"
    start.add_argument("--solved", choices=TOPICS, action="append", default=[], metavar="OP", help=solved)

    check = action("check", "mark the exercises; the exit status is 0 only if all pass")
    check.add_argument("folder", type=Path, metavar="FOLDER")
    check.add_argument("op", nargs="?", metavar="OP", help=f"only {', '.join(TOPICS)}; or a half, as gelu.backward")
    add_forward(check, "mark only a teacher's own op, against this file and not the folder's copy of it")
    timeout = f"the time that one call of an answer may take (default: {SECONDS:g})"
    check.add_argument("--timeout", type=float, default=SECONDS, metavar="SECONDS", help=timeout)

    plant = action("hunt", "plant one mistake in a copy of our ops, to be found from the loss curve and `audit`")
    plant.add_argument("folder", type=Path, nargs="?", metavar="FOLDER", help="a new folder (default: hunt-SEED)")
    plant.add_argument("--seed", type=int, default=0, metavar="N", help="chooses the mistake (default: 0)")
    plant.add_argument("--max-steps", type=int, default=hunt.STEPS, metavar="N", help="the length of the loss curve")
    return parser


def command(args: Arguments) -> int | None:
    return {"start": _start, "check": _check, "hunt": _hunt}[args.action](args)


def _start(args: Arguments) -> int:
    if args.solved and args.forward:
        raise InputError("--solved is for the built-in exercises, so it cannot go with --forward")
    files = folder.start(args.folder, args.forward, args.solved)
    written, kept = ([path for path, is_new in files.items() if is_new == wanted] for wanted in (True, False))
    if args.json:
        print_json({"folder": str(args.folder), "written": list(map(str, written)), "kept": list(map(str, kept))})
        return 0
    for verb, paths in (("wrote", written), ("kept, as they were there already", kept)):
        if paths:
            print(f"{verb}: {' '.join(path.relative_to(args.folder).as_posix() for path in paths)}")
    print(f"Write any function, in any order. Then: tinyarith practice check {args.folder}")
    return 0


def _check(args: Arguments) -> int:
    if not 0 < args.timeout <= LONGEST_TIMEOUT:
        raise InputError(f"--timeout must be above 0 and at most {LONGEST_TIMEOUT}, not {args.timeout}")
    verdicts = folder.check(args.folder, args.op, args.forward, args.timeout)
    counts = Counter(verdict.status for verdict in verdicts)
    passed, waiting, total = counts[Status.PASSED], counts[Status.NOT_STARTED], len(verdicts)
    if args.json:
        print_json({"exercises": [verdict.to_json() for verdict in verdicts], "passed": passed, "total": total})
    else:
        width = max(len(verdict.exercise) for verdict in verdicts)
        print("\n".join(line for verdict in verdicts for line in verdict.lines(width)))
        print(f"{passed} of {total} passed, {total - passed - waiting} to mend, {waiting} not started")
    return int(passed < total)


def _hunt(args: Arguments) -> int:
    if args.seed < 0:
        raise InputError(f"--seed must be a whole number, 0 or more, not {args.seed}")
    place = args.folder or Path(f"hunt-{args.seed}")
    sound, planted, instructions = hunt.set_up(place, args.seed, args.max_steps)
    if args.json:
        print_json({"folder": str(place), "seed": args.seed, "sound_losses": sound, "planted_losses": planted})
        return 0
    print(f"{'mean loss of':<18}{'sound ops':>10}{'these ops':>11}")
    for start, stop in pairwise(sorted({len(sound) * row // _CURVE_ROWS for row in range(_CURVE_ROWS + 1)})):
        theirs = f"{fmean(planted[start:stop]):.4g}" if stop <= len(planted) else "diverged"
        print(f"{f'steps {start + 1} to {stop}':<18}{fmean(sound[start:stop]):>10.4g}{theirs:>11}")
    print(f"\n{instructions}", end="")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
