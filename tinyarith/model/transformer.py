"""The whole model: tokens in, logits out, and the way back from the loss to every weight.

There is no tape and no autograd. `forward` keeps what each op saved, and `backward` hands it back.
"""

from typing import NamedTuple

from tinyarith.model import block
from tinyarith.model.block import Saved, Span
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, of_block
from tinyarith.ops.arrays import Array
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable

WHOLE = Span()


class Piece(NamedTuple):
    """Some rows of a batch, as the model takes them."""

    tokens: Array  # (B, T)
    targets: Array  # (B, T - first): the token that follows each position from `first` on
    loss_weights: Array  # (B, T - first)
    first: int = 0
    places: Array | None = None  # (B, T)


def forward(
    ops: OpTable,
    config: ModelConfig,
    w: Weights,
    tokens: Array,
    span: Span = WHOLE,
    places: Array | None = None,
    caches: list[Array] | None = None,
) -> tuple[Array, Saved]:
    s: Saved = {}
    x, s["tokens"] = ops["token_embedding"].embedding.forward(w["token_embedding"], tokens)
    if config.uses("learned"):
        table = w["position_embedding"]
        x, s["learned"] = ops["position_embedding"].learned_positions.forward(x, table, span.start)
    if config.uses("sinusoidal"):
        x, s["sinusoidal"] = ops["sinusoidal"].sinusoidal_positions.forward(x, span.start)
    if config.uses("place"):
        h, s["place"] = ops["place_embedding"].embedding.forward(w["place_embedding"], places)
        x = ops["place_sum"].add(x, h)

    for layer in range(config.layers):
        name = f"blocks.{layer}"
        # Every position feeds the next block's keys and values, so only the last block can skip any.
        wanted = span if layer == config.layers - 1 else span._replace(first=0)
        cache = caches[layer] if caches else None
        x, s[name] = (ops.block or block).forward(ops[name], config, of_block(w, layer), x, wanted, cache)

    x, s["final_norm"] = ops["final_norm"].layer_norm.forward(x, w["final_norm.gain"], w["final_norm.bias"])
    logits, s["head"] = ops["head"].linear.forward(x, w["head"])
    return logits, s


def backward(ops: OpTable, config: ModelConfig, dlogits: Array, s: Saved) -> Weights:
    g: Weights = {}
    dx, g["head"] = ops["head"].linear.backward(dlogits, s["head"])
    dx, g["final_norm.gain"], g["final_norm.bias"] = ops["final_norm"].layer_norm.backward(dx, s["final_norm"])

    for layer in reversed(range(config.layers)):
        name = f"blocks.{layer}"
        dx, block_grads = (ops.block or block).backward(ops[name], dx, s[name])
        g |= {f"{name}.{tensor}": grad for tensor, grad in block_grads.items()}

    if config.uses("place"):
        g["place_embedding"] = ops["place_embedding"].embedding.backward(dx, s["place"])
    if config.uses("sinusoidal"):
        dx = ops["sinusoidal"].sinusoidal_positions.backward(dx, s["sinusoidal"])
    if config.uses("learned"):
        dx, g["position_embedding"] = ops["position_embedding"].learned_positions.backward(dx, s["learned"])
    g["token_embedding"] = ops["token_embedding"].embedding.backward(dx, s["tokens"])
    return g


def loss_and_gradients(ops: OpTable, config: ModelConfig, w: Weights, piece: Piece) -> tuple[Losses, Weights]:
    logits, saved = forward(ops, config, w, piece.tokens, Span(piece.first), piece.places)
    losses, saved_loss = ops["loss"].cross_entropy.forward(logits, piece.targets, piece.loss_weights)
    dlogits = ops["loss"].cross_entropy.backward(1.0, saved_loss)
    return losses, backward(ops, config, dlogits, saved)
