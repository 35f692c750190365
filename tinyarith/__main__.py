"""`tinyarith NAME`, which is the same as `python -m tinyarith.NAME`."""

import importlib
import sys
from collections.abc import Sequence

from tinyarith import __version__

COMMANDS = {
    "train": "train a model",
    "ask": "watch a model work a problem out",
    "generate": "let a model write, by sampling",
    "evaluate": "score a model on held-out problems, on every problem, or on your file",
    "prove": "check every case, to prove that a model is right at every length",
    "examples": "print training text",
    "audit": "open any tensor op of one training step",
    "practice": "write the ops yourself, and have them checked",
    "study": "run the experiments, and report on them",
    "explore": "write a web page in which trained models run",
    "export": "write a model out for PyTorch and transformers",
    "doctor": "check this installation",
}


def main(argv: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in COMMANDS:
        return importlib.import_module(f"tinyarith.{name}").main(rest)
    if name == "--version":
        print(f"tinyarith {__version__}")
    elif name in ("-h", "--help"):
        print("usage: tinyarith COMMAND [--help]\n")
        print("\n".join(f"  {command:<10}{purpose}" for command, purpose in COMMANDS.items()))
    else:
        print(f"error: unknown command {name!a}: choose from {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
