"""The names of axes, as audits and exercises explain them."""

AXIS_MEANINGS = {
    "B": "sequences in the batch",
    "T": "tokens in a sequence",
    "Q": "positions with a query",
    "N": "all tokens of the batch, B * T",
    "C": "width of the model",
    "H": "attention heads",
    "D": "width of one head, C / H",
    "K": "key and value heads",
    "F": "hidden units of the MLP",
    "R": "the rank of a LoRA adapter",
    "V": "tokens in the vocabulary",
    "L": "rows of a table of positions",
}


def shape_text(axes: str | tuple[str, ...]) -> str:
    names = axes.split() if isinstance(axes, str) else axes
    return f"({', '.join(names)}{',' * (len(names) == 1)})"
