"""Write a model into a new folder, with a standalone PyTorch file. A Llama-shaped one also opens in transformers."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tinyarith.cli import options
from tinyarith.cli.printing import print_json
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.storage.export import export
from tinyarith.storage.llama import not_in_llama
from tinyarith.util.shell import command_line


def build_parser() -> Parser:
    parser = Parser("tinyarith export", __doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    options.add_checkpoint(parser)
    options.add_json(parser)
    return parser


def command(args: Arguments) -> None:
    checkpoint = options.checkpoint_from(args)
    names, obstacle = export(checkpoint, args.out), not_in_llama(replace(checkpoint.recipe, lora=0))
    if args.json:
        print_json({"out": str(args.out), "files": names, "transformers": not obstacle})
        return
    print(f"Wrote {', '.join(names)} into {args.out}.")
    if "model.py" in names:
        print(f"With torch and safetensors installed, try: {command_line('python', args.out / 'model.py')}")
    if not obstacle:
        print("transformers opens the folder too, with AutoModelForCausalLM and AutoTokenizer.")
    else:
        print(f"transformers cannot open it, since it has {obstacle}.")
        print("A Llama is trained with --norm rms --mlp swiglu --positions rope.")


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv)


if __name__ == "__main__":
    sys.exit(main())
