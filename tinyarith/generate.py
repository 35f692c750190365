"""Let a model write: it continues a prompt, and draws each token at random."""

import sys
from collections.abc import Sequence

from tinyarith.cli import options
from tinyarith.cli.printing import print_json, print_samples
from tinyarith.cli.recipe_flags import given_settings
from tinyarith.cli.runner import Arguments, Parser, run_command
from tinyarith.cli.sampling_flags import add_sampling_flags
from tinyarith.errors import InputError
from tinyarith.evaluation.generation import LIST_SAMPLES, RUNNING_TOKENS, generate

_SAMPLING = ("temperature", "top_k", "top_p", "seed")


def build_parser() -> Parser:
    parser = Parser("tinyarith generate", __doc__)
    parser.add_argument(
        "prompt",
        nargs="*",
        metavar="PROMPT",
        help="how the text starts. A model of problems takes held-out ones if none",
    )
    parser.add_argument(
        "--samples", type=int, metavar="N", help=f"texts to write (default: 1, or {LIST_SAMPLES} items)"
    )
    parser.add_argument(
        "--max-tokens",
        type=int,
        metavar="N",
        help=f"in each (default: to its end, or {RUNNING_TOKENS} of running text)",
    )
    parser.add_argument("--raw", action="store_true", help="leave out a Hugging Face model's chat template")
    options.add_checkpoint(parser)
    options.add_json(parser)
    add_sampling_flags(parser, "sampling", _SAMPLING)
    options.add_device(parser)
    return parser


def command(args: Arguments) -> None:
    if len(args.prompt) > 1:
        raise InputError("generate takes one prompt: put quotes round it")
    model = options.model_from(args, device="cpu").with_sampling(**given_settings(args, _SAMPLING))
    samples = generate(model, "".join(args.prompt), args.samples, args.max_tokens, args.raw)
    if args.json:
        print_json({"samples": [sample._asdict() for sample in samples]})
    else:
        print_samples(model, samples, args.raw)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), command, argv, only_prints=True)


if __name__ == "__main__":
    sys.exit(main())
