"""Check, time and train on a real GPU, in four stages. Run it again to go on from where it stopped."""

import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.gpu import accuracy, checks, speed, studies
from benchmarks.gpu.stages import Bench, run_stage
from tinyarith.backends.gpu.probe import NoGpuError, find_gpu
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.errors import InputError

STAGES = {1: checks.STAGE, 2: speed.STAGE, 3: accuracy.STAGE, 4: studies.STAGE}


def build_parser() -> Parser:
    parser = Parser("python -m benchmarks.gpu", __doc__)
    names = ", ".join(f"{number} {stage.name}" for number, stage in STAGES.items())
    parser.add_argument("stages", nargs="*", type=int, metavar="STAGE", help=f"{names} (default: all)")
    parser.add_argument("--minutes", type=float, default=9, help="for each stage (default: 9)")
    parser.add_argument("--out", type=Path, default=Path("results"), metavar="FOLDER", help="default: results")
    parser.add_argument("--again", action="store_true", help="forget these stages' results, as after changing a kernel")
    parser.add_argument("--peer-python", default=sys.executable, metavar="PATH", help="a Python with torch and jax")
    return parser


def command(args: Arguments) -> int:
    if unknown := set(args.stages) - STAGES.keys():
        raise InputError(f"there is no stage {min(unknown)}: choose from 1 to {len(STAGES)}")
    if not args.minutes > 0:
        raise InputError(f"--minutes must be above 0, not {args.minutes}")
    try:
        gpu = find_gpu()
    except NoGpuError as error:
        raise InputError(f"this needs a real GPU, and {error}") from None

    statuses = set()
    for number in args.stages or STAGES:
        bench = Bench(gpu, args.out, args.minutes, args.peer_python)
        status = run_stage(STAGES[number], bench, bench.folder / f"stage-{number}.json", args.again)
        statuses.add(status)
        if number == 1 and status == "failed":
            break  # what is measured on kernels that are wrong means nothing
    return 0 if statuses == {"passed"} else 1


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
