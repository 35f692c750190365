"""The whole model: tokens in, logits out, and the way back from the logits to every weight.

There is no tape and no autograd. `forward` keeps what each op saved, and `backward` hands it back.
"""

from tinyarith.model import block
from tinyarith.model.block import Span
from tinyarith.model.calls import Backward, Forward, Saved, of_block
from tinyarith.model.config import NORMS, ModelConfig
from tinyarith.model.weights import Weights, is_adapter
from tinyarith.ops import embedding, learned_positions, linear, sinusoidal_positions, tied_head
from tinyarith.ops.arrays import Array
from tinyarith.ops.table import OpTable

WHOLE = Span()


def forward(
    ops: OpTable,
    config: ModelConfig,
    w: Weights,
    tokens: Array,
    span: Span = WHOLE,
    places: Array | None = None,
    caches: list[Array] | None = None,
) -> tuple[Array, Saved]:
    ops = ops.up_to(span.past + tokens.shape[1])
    run = Forward(ops, w)

    x = run(embedding, tokens, at="token_embedding")  # (B, T, C)
    if "learned" in config.schemes:
        x = run(learned_positions, x, span.start, at="position_embedding")
    if "sinusoidal" in config.schemes:
        x = run(sinusoidal_positions, x, span.start, at="sinusoidal")
    if "place" in config.schemes:
        x = run.add(x, run(embedding, places, at="place_embedding"), at="place_sum")
    if config.on_paper and places is not None:  # `places` then holds every token's square
        x = run.add(x, run(embedding, places[:, span.past :, 0], at="field_embedding"), at="field_sum")
        span = span._replace(squares=places)

    for depth in range(config.depth):
        name, own = f"blocks.{depth}", of_block(w, depth % config.layers)  # each loop takes the same weights again
        # Every position feeds the next block's keys and values, so only the last block can skip any.
        wanted = span._replace(depth=depth, first=span.first if depth == config.depth - 1 else 0)
        cache = caches[depth] if caches else None
        x, run.saved[name] = (ops.block or block).forward(ops[name], config, own, x, wanted, cache)
        if caches:  # decoding has no backward pass
            del run.saved[name]

    x = run(NORMS[config.norm], x, *config.norm_settings, at="final_norm")
    if config.tie_embeddings:
        return run(tied_head, x, w["token_embedding"], at="head"), run.saved  # (B, Q, V)
    return run(linear, x, at="head"), run.saved  # (B, Q, V)


def backward(ops: OpTable, config: ModelConfig, dlogits: Array, s: Saved) -> Weights:
    back = Backward(ops, s)

    if config.tie_embeddings:
        dx, dtable = back(tied_head, dlogits, at="head")
    else:
        dx = back(linear, dlogits, at="head")
    dx = back(NORMS[config.norm], dx, at="final_norm")

    for depth in reversed(range(config.depth)):
        name = f"blocks.{depth}"
        dx, block_grads = (ops.block or block).backward(ops[name], dx, s[name])
        for tensor, grad in block_grads.items():
            back.keep(f"blocks.{depth % config.layers}.{tensor}", grad, at=f"{name}.{tensor}_sum")
    if config.lora:  # all else is frozen
        return {name: grad for name, grad in back.grads.items() if is_adapter(name)}

    if config.on_paper:
        back(embedding, dx, at="field_embedding")
    if "place" in config.schemes:
        back(embedding, dx, at="place_embedding")
    if "sinusoidal" in config.schemes:
        dx = back(sinusoidal_positions, dx, at="sinusoidal")
    if "learned" in config.schemes:
        dx = back(learned_positions, dx, at="position_embedding")
    back(embedding, dx, at="token_embedding")
    if config.tie_embeddings:  # the table was used twice, so its two gradients add up
        back.keep("token_embedding", dtable, at="tied_sum")
    return back.grads
