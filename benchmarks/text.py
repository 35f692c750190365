"""Train nanoGPT's recipe for a CPU beside PyTorch, and then time its step at longer contexts.

python -m benchmarks.text [FILE] [--rounds N] [--steps-only]
"""

import argparse
import sysconfig
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import tinyarith
from benchmarks.contestants import FUSED_PEERS, OURS, Contestant
from benchmarks.cpu import check_agreement, time_steps
from tinyarith.backends.cpu.threads import usable_cores
from tinyarith.evaluation.generation import TextLoss

STEPS_IN_A_ROUND = {64: 10, 256: 3, 1024: 1}  # by context


def python_source(folder: Path) -> Path:
    """A text that every machine has: the first million characters of Python's own library."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(file.read_text("ascii", "ignore") for file in files)[:1_000_000]
    (path := folder / "python.txt").write_text(text, "ascii")
    return path


def compare_losses(text: Path) -> None:
    """Both start from the same weights and draw the same batches. One function scores the two results."""
    recipe = tinyarith.make_recipe("nanogpt", task=text, read_as="text")
    print("| | held-out loss |\n|---|--:|")
    for name in (OURS, FUSED_PEERS[0]):
        with closing(Contestant(name, recipe, usable_cores())) as contestant:
            contestant.call("train", recipe.max_steps)
            model = tinyarith.from_weights(recipe, contestant.call("weights"))
        print(f"| {name} | {TextLoss.of(model.predictor, recipe.data.held_out(10**6)).loss:.4f} |")


def compare_steps(text: Path, context: int, rounds: int) -> None:
    recipe = tinyarith.make_recipe("nanogpt", task=text, read_as="text", context=context)
    names = (OURS, *FUSED_PEERS, *(["PyTorch"] if context < 1024 else []))
    print(f"\ncontext {context}\n")
    with ExitStack() as stack:
        field = {name: stack.enter_context(closing(Contestant(name, recipe, usable_cores()))) for name in names}
        check_agreement(field)
        medians = time_steps(field, STEPS_IN_A_ROUND[context], rounds)
    print("\n| | step, ms | times ours |\n|---|--:|--:|")
    for name, median in medians.items():
        print(f"| {name} | {1000 * median:.1f} | {median / medians[OURS]:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.text", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="running text (default: 1 MB of Python's library)")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each contestant gets (default: 9)")
    parser.add_argument("--steps-only", action="store_true", help="leave out the two whole runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = args.file or python_source(Path(folder))
        if not args.steps_only:
            compare_losses(text)
        for context in STEPS_IN_A_ROUND:
            compare_steps(text, context, args.rounds)


if __name__ == "__main__":
    main()
