"""Mark the code of a project. This runs each file with your rights, so mark strangers' work in a container."""

import argparse
import importlib
import io
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from marking import Work, Wrong
from tinyarith.classroom.exercises.guard import Guard, OutOfTime
from tinyarith.errors import InputError
from tinyarith.text_files import read_text
from tinyarith.user_code import describe_error, run_source

PROJECTS = ("early_exit", "recurrence", "parity")
PATIENCE = 12  # timeouts before a process is killed, which leaves room for a check that trains a model
Check = Callable[[Work], None]


def checks_of(project: str) -> dict[Check, int]:
    return importlib.import_module(f"{project}.checks").MARKS


def fault_in(path: Path, seconds: float, action: Callable[[], object]) -> str:
    """What went wrong, in one line, or nothing."""
    try:
        with Guard(path.name, seconds).running():
            action()
    except (Wrong, InputError, OutOfTime, NotImplementedError) as error:
        is_stub = isinstance(error, NotImplementedError) or "raised NotImplementedError" in str(error)
        return "not started" if is_stub else " ".join(str(error).split())
    except (Exception, SystemExit) as error:
        return " ".join(describe_error(path.name, "marking it", error).split())
    return ""


def faults(path: Path, checks: list[Check], seed: int, seconds: float) -> Iterator[str]:
    loaded: list[Work] = []
    unread = fault_in(path, seconds, lambda: loaded.append(Work(path, run_source(path.name, read_text(path)), seed)))
    for check in checks:
        yield unread or fault_in(path, seconds, lambda check=check: check(loaded[0]))


def faults_in_worker(path: Path, checks: list[Check], seed: int, seconds: float) -> list[str]:
    """An answer that blocks or ends its process loses only that check. A new process takes the rest."""
    context, found = multiprocessing.get_context("spawn"), list[str]()
    while left := checks[len(found) :]:
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(target=_send_faults, args=(writer, path, left, seed, seconds))
        worker.start()
        writer.close()
        try:
            while len(found) < len(checks) and reader.poll(PATIENCE * seconds):
                found.append(reader.recv())
            if len(found) < len(checks):
                found.append(f"it was stopped after {PATIENCE * seconds:g} seconds")
            else:
                worker.join(seconds)  # so that it can free what it holds
        except (EOFError, BrokenPipeError):
            found.append("it ended Python")
        finally:
            worker.kill()
            worker.join()
            reader.close()
    return found


def _send_faults(writer: Connection, path: Path, checks: list[Check], seed: int, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    with threadpool_limits(1):
        for fault in faults(path, checks, seed, seconds):
            writer.send(fault)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.py", help="one for each student")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs that the checks draw (default: 0)")
    parser.add_argument("--timeout", type=float, default=10, metavar="SECONDS", help="for each check (default: 10)")
    given = parser.parse_args()
    if given.seed < 0 or not 0 < given.timeout <= 3600:
        parser.error("--seed must be 0 or more, and --timeout must be above 0 and at most 3600")
    for path in given.files:
        if not (path.is_file() and path.suffix == ".py"):
            parser.error(f"{path} is not a .py file")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    marks, all_passed = checks_of(given.project), True
    for path in given.files:
        found = dict(zip(marks, faults_in_worker(path, list(marks), given.seed, given.timeout), strict=True))
        earned = sum(marks[check] for check, fault in found.items() if not fault)
        print(f"{path}: {earned} of {sum(marks.values())}")
        for check, fault in found.items():
            print(f"  {0 if fault else marks[check]} of {marks[check]}  {check.__name__:22}{fault[:300]}".rstrip())
        all_passed &= not any(found.values())
    return 0 if all_passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader left a pager
        sys.stdout = io.StringIO()
