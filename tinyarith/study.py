"""Run the experiments, and report on them."""

import logging
import math
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from tinyarith.backends.choose import DEVICES, choose_backend
from tinyarith.backends.cpu.threads import usable_cores
from tinyarith.cli import options
from tinyarith.cli.printing import print_json
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.errors import InputError, StoppedError
from tinyarith.lab import executors, public_tokenizers, runner
from tinyarith.lab.catalogue import find_studies
from tinyarith.lab.claims import summary
from tinyarith.lab.contents import write_contents
from tinyarith.lab.records import NOTES, Record, Records, key_of
from tinyarith.lab.report import write_report
from tinyarith.lab.study import SCALES, Study
from tinyarith.util.progress import duration

OWN_RESULTS, COMMITTED_RESULTS = Path("runs", "studies"), Path("results")


def build_parser() -> Parser:
    parser = Parser("tinyarith study", __doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="the studies, and how many of their runs are left")
    run = actions.add_parser("run", help="train the runs that have no record yet")
    report = actions.add_parser("report", help="write a page of figures and a CSV")
    for action in (listing, run, report):
        count = "+" if action is run else "*"
        action.add_argument("names", nargs=count, metavar="NAME", help="a study, all, or a FILE.py of your own")
        action.add_argument("--scale", choices=SCALES, default="small")
        action.add_argument("--results", type=Path, metavar="FOLDER", help=f"the records (default: {OWN_RESULTS})")
        options.add_json(action)
    for action in (listing, run):
        action.add_argument("--seeds", type=int, default=3, metavar="N", help="runs of each setting (default: 3)")
    run.add_argument("--device", choices=DEVICES, default="auto")
    run.add_argument("--no-fallback", action="store_true", help="with --device gpu, fail if there is none")
    run.add_argument("--workers", type=int, metavar="N", help="runs at once (default: one a core, or one on a GPU)")
    run.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask scheduler")
    run.add_argument("--tokenizers", nargs="+", metavar="NAME", help="public tokenizers for the script study")
    report.add_argument("--out", type=Path, metavar="PAGE", help="a .html or .md file (default: runs/findings.html)")
    return parser


def command(args: Arguments) -> int | None:
    for name in ("seeds", "workers"):
        if (count := getattr(args, name, None)) is not None and not 1 <= count <= 1000:
            raise InputError(f"--{name} must be from 1 to 1000, not {count}")
    action = {"list": _list, "run": _run, "report": _report}[args.action]
    return action(args, find_studies(args.names or ["all"]))


def _list(args: Arguments, studies: list[Study]) -> int:
    records, rows = Records(args.results or OWN_RESULTS), []
    for study in studies:
        plan = runner.plan([study], args.scale, args.seeds, records)
        rows.append({"name": study.name, "question": study.question, "runs": plan.total, "left": len(plan.to_train)})
    if args.json:
        print_json({"studies": rows})
    else:
        print("\n".join("{name:<11} {left:>3} of {runs:>2} runs left   {question}".format(**row) for row in rows))
    return 0


def _run(args: Arguments, studies: list[Study]) -> int:
    records = Records(args.results or OWN_RESULTS)
    plan = runner.plan(studies, args.scale, args.seeds, records)
    with ExitStack() as stack:
        if args.scheduler:
            client = stack.enter_context(executors.connect(args.scheduler))
            backend, device = choose_backend("cpu", threads=1), args.device
            workers, execute = max(1, len(client.nthreads())), partial(executors.on_cluster, client=client)
        else:
            backend = choose_backend(args.device, threads=1, fallback=not args.no_fallback)
            workers, device = args.workers or (usable_cores() if backend.device == "cpu" else 1), backend.device
            execute = partial(executors.in_processes, workers=workers)
        left = len(plan.to_train)
        seconds = runner.estimate_seconds(plan.to_train, backend) / max(left, 1) * math.ceil(left / workers)
        pace = f": about {duration(seconds)}, {workers} at a time at the pace of {backend.description}"
        _say(f"{left} of {plan.total} runs are left{pace if left else ''}")
        if plan.outdated:
            _say(f"{len(plan.outdated)} of them have records that today's code would not give, which will be replaced")
        try:
            failed = _carry_out(plan, records, device, execute)
        finally:
            write_contents(studies, records)
    if any(study.name == "script" for study in studies):
        _count_tokens(args.tokenizers, records)
    _print_scores(args, studies, records, {"runs": plan.total, "trained": left, "failed": failed})
    return 1 if failed else 0


def _carry_out(plan: runner.Plan, records: Records, device: str, execute: runner.Execute) -> list[dict[str, str]]:
    """Do the planned runs, print a line for each, and return those that failed."""
    failed, count, total = [], 0, len(plan.to_train) + len(plan.to_measure)

    def report(job: runner.Job, record: Record, label: str) -> None:
        if "error" in record:
            failed.append({"run": job.title, "error": record["error"]})
        _say(f"{label} {job.title}: " + (f"FAILED: {record['error']}" if "error" in record else "done"))

    try:
        for job in plan.to_check:
            if record := runner.measure_again(job, records):
                report(job, record, "[a measure has changed]")
        with closing(runner.carry_out(plan, records, device, execute)) as finished:
            for count, (job, record) in enumerate(finished, 1):
                report(job, record, f"[{count}/{total}]")
    except KeyboardInterrupt:
        kept = f"{records.folder} keeps those that finished"
        raise StoppedError(f"stopped after {count} of {total} runs. {kept}, and the same command goes on") from None
    return failed


def _count_tokens(names: list[str] | None, records: Records) -> None:
    notes = records.get(NOTES) or {}
    if names or "tokenizers" not in notes:
        try:
            counts = public_tokenizers.count_tokens(names or public_tokenizers.USUAL_NAMES)
            records.put(NOTES, notes | {"tokenizers": notes.get("tokenizers", {}) | counts})
        except InputError as error:
            logging.getLogger("tinyarith.study").warning(f"{error}. The rest of the study is complete")


def _print_scores(args: Arguments, studies: list[Study], records: Records, counts: dict) -> None:
    rows: list[dict] = []
    for study in studies:
        for row in study.rows:
            keys = [key_of(study.recipe(row, args.scale, seed).settings()) for seed in range(args.seeds)]
            values = [(records.get(key) or {}).get("measures", {}).get(row.measure.name) for key in keys]
            rows.append({"study": study.name, "row": row.label, "values": values})
    if args.json:
        print_json(counts | {"rows": rows})
        return
    for each in rows:
        values = [value for value in each["values"] if value is not None]
        print(f"{each['study']:<10} {each['row']:<36} {summary(values) if values else 'failed'}")


def _report(args: Arguments, studies: list[Study]) -> int:
    page = args.out or Path("runs", "findings.html")
    if page.suffix not in (".html", ".md"):
        raise InputError(f"--out must end in .html or .md, not {page.name!r}")
    folder = args.results or (
        COMMITTED_RESULTS if COMMITTED_RESULTS.is_dir() and not OWN_RESULTS.is_dir() else OWN_RESULTS
    )
    reported = write_report(studies, args.scale, Records(folder), page)
    if args.json:
        print_json({"page": str(page), "csv": str(page.with_suffix("") / "results.csv"), "studies": reported})
    else:
        beside = "its figures" if page.suffix == ".md" else "copies of its figures"
        print(f"wrote {page} from {folder}; {beside} and results.csv are in {page.with_suffix('')}")
    return 0


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
