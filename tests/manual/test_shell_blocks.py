"""Every shell block of the README and the docs runs as it is written, from the root of a clone."""

import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [
    *(ROOT / folder / "README.md" for folder in (".", "checkpoints", "lessons")),
    *sorted((ROOT / "docs").glob("*.md")),
]
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n((?s:.*?))^```$", re.M)
COMMAND = r"(?:tinyarith |python -m tinyarith\.)"
# The first pattern that a line matches gives its replacement. Of two values for a flag, the later counts.
SHORTENED = {
    rf".*{COMMAND}train --resume.*": r"\g<0>",
    rf".*{COMMAND}train.*": r"\g<0> --max-steps 4 --eval-samples 4 --final-exact-n 4 --threads 1",
    rf"{COMMAND}evaluate.* --(digits|samples) .*": r"\g<0> --samples 2",
    r"python -m benchmarks\.length.*": r"\g<0> --samples 2",
    rf"{COMMAND}study(?!.*--results)(.*)": rf"python {shlex.quote(str(Path(__file__).with_name('short_study.py')))}\1",
    rf"{COMMAND}practice check.*": r"\g<0> || [ $? = 1 ]",  # the reader has yet to write the exercise
}
_DIGITS = ["".join(random.Random(seed).choices("0123456789", k=6)) for seed in range(200)]
SORTING = "prompt,completion\n" + "".join(f"{digits},{''.join(sorted(digits))}\n" for digits in _DIGITS)
BOOK = 100 * "It was a dark night and the lamp was lit.\n\n"
# Files that the pages ask the reader to bring.
READERS_FILES = {
    "README.md": {"book.txt": BOOK},
    "commands.md": {"mine.csv": SORTING, "homework.csv": "problem,answer\n12+5,17\n"},
    "own-task.md": {"sorting.csv": SORTING, "more.csv": SORTING, "verbs.tsv": "sing\tsang\nsit\tsat\n"}
    | {"names.txt": "mara\nmarlo\nrolo\n", "book.txt": BOOK},
    "formats.md": {"marks.csv": "Sum,Pupil\n12+5,17\n", "parts.csv": "name,a,b,op\nlee,12,5,+\n"},
    "practice.md": {"submissions/lee/layer_norm.py": "", "submissions/lee/dynamic_tanh.py": ""},
}
# Python blocks that a page tells the reader to save: the words that each begins with, and its file.
SAVED_AS = {
    "from tinyarith.lab.claims": "heads.py",
    '"""LayerScale': "tinyarith/ops/layer_scale.py",
    '"""A stand-in for a norm': "dynamic_tanh.py",
}


def commands_in(language, text):
    """A block that shows a command with its output begins the command with a dollar sign."""
    return text.splitlines() if language == "sh" else re.findall(r"^\$ (.*)", text, re.M)


def shortened(line):
    for pattern, replacement in SHORTENED.items():
        if match := re.fullmatch(pattern, line):
            return match.expand(replacement)
    return line


def apply_diff(text, clone):
    for name, changes in re.findall(r"^--- (.*)\n((?:(?!--- ).*\n)*)", text, re.M):
        source = (clone / name).read_text("utf-8")
        for lines in (hunk.splitlines(True) for hunk in changes.split("@@\n")):
            old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
            assert source.count(old) == 1, f"{name} does not hold this once:\n{old}"
            source = source.replace(old, new)
        (clone / name).write_text(source, "utf-8")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.manual
@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text("utf-8")], ids=name_of)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path):
    clone = tmp_path / "my clone"
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    for name, text in READERS_FILES.get(page.name, {}).items():
        write(clone / name, text)

    for not_run, language, text in BLOCK.findall(page.read_text("utf-8")):
        for name in (name for start, name in SAVED_AS.items() if text.startswith(start)):
            write(clone / name, text)
        if language == "diff":
            apply_diff(text, clone)
        for line in [] if not_run else map(shortened, commands_in(language, text)):
            ran = subprocess.run(["bash", "-c", line], cwd=clone, input="", capture_output=True, text=True)
            assert ran.returncode == 0, f"{line}\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_stands_where_it_would_not_be_run(page):
    text = BLOCK.sub(lambda block: "" if block[2] else block[3], page.read_text("utf-8"))
    assert re.findall(r"^(?: {4}|\$ )+(?:tinyarith|python3?|pip) .*", text, re.M) == []
