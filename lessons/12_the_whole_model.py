# %% [markdown]
# # Lesson 12: The whole model
#
# We have every part. This lesson adds one plus sign, puts the parts together into a
# **transformer**, and checks the gradient of every weight in it.

# %%
import numpy as np

from tinyarith.lesson import begin, check_gradient, panels, show

begin()

# %% [markdown]
# ## Add, do not replace
#
# Attention fetches and the MLP computes, and a hard problem needs several rounds of both. We
# could chain them, each replacing the vector with its own output: $y = f(x)$. But then
# everything worth keeping must survive every layer, and the gradient is multiplied by every
# layer's slope on its way back.
#
# The other way is to *add* each output to what was there, $y = x + f(x)$. This is a **residual
# connection**. Now $x$ is used twice, once by $f$ and once by going round it, so its two
# gradients add:
#
# $$dx = dy + \text{what } f \text{ hands back}$$
#
# > **Predict.** Take ten layers on single numbers, each with a slope of 0.1. A gradient of 1
# > enters at the far end. How much reaches the start, each way?

# %%
replacing = adding = 1.0
for _ in range(10):
    replacing = 0.1 * replacing
    adding = adding + 0.1 * adding

print(f"replacing: {replacing:.0e}   adding: {adding:.2f}")
assert np.isclose(replacing, 1e-10, atol=0) and np.isclose(adding, 1.1**10)

# %% [markdown]
# With the plus sign there is a clear road from the loss to the very first layer. The vector
# that runs along this road is called the **residual stream**. Think of it as each position's
# notepad: a **branch** reads it, works something out, and adds a note.
#
# A **block** is two branches, attention and then an MLP. Each starts with a layer norm, so that
# it reads the stream at a steady size, an arrangement called **pre-norm**. The model is the
# embeddings, some blocks (also called layers), a last norm, and the linear layer that gives the
# logits. That one is called the **output head** or **unembedding**, and has nothing to do with
# the heads of attention.
#
# In a paper's words, this is a **decoder-only** transformer, and it is GPT-2's design but for
# small details. (The first transformer also had an encoder, with no causal mask, to read the
# sentence that it was to translate.)

# %%
figure, axes = panels(1, 9, 4.6)
axes.set(xlim=(-1.6, 9.6), ylim=(0.2, 8.6))
axes.axis("off")


def box(x, y, text, colour="#dbe9f6"):
    style = {"boxstyle": "round,pad=0.35", "facecolor": colour}
    axes.text(x, y, text, ha="center", va="center", bbox=style, zorder=3)


axes.annotate("", (0, 1.05), (0, 8), arrowprops={"arrowstyle": "->", "linewidth": 3})
box(0, 8.1, "token + position embeddings")
box(0, 0.7, "layer norm, head: logits")
for top, names in ((6.6, ("qkv", "attention", "out")), (4.0, ("up", "GELU", "down"))):
    axes.plot([0, 8.8, 8.8], [top, top, top - 1.3], color="black", linewidth=1)
    axes.annotate("", (0.2, top - 1.3), (8.83, top - 1.3), arrowprops={"arrowstyle": "->"})
    for x, name in zip((1.7, 3.7, 5.7, 7.7), ("layer norm", *names)):
        box(x, top, name, "#fde6c8")
    box(0, top - 1.3, "+", "white")
axes.plot([-1, 9.3, 9.3, -1, -1], [7.3, 7.3, 1.8, 1.8, 7.3], "--", color="grey")
axes.text(9.2, 1.95, "one block, repeated", ha="right", color="grey")
axes.text(-0.55, 4.6, "residual stream", rotation=90, va="center")
show(figure, "transformer")

# %% [markdown]
# ## The weights
#
# The weights live in a plain dictionary of named arrays. Here is a very small model: width 8, 2
# heads and 2 blocks.
#
# > **Predict.** A block has four matrices: `qkv` (C, 3C), `out` (C, C), `up` (C, 4C) and `down`
# > (4C, C). It also has two layer norms. How many weights is that for $C = 8$?

# %%
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import initial_weights

config = ModelConfig(17, max_length=12, layers=2, width=8, heads=2, positions="learned")
rng = np.random.default_rng(0)
first_weights = initial_weights(config, rng)

for name, weight in first_weights.items():
    if not name.startswith("blocks.1"):
        print(f"{name:25}{weight.shape}")
in_block = sum(w.size for name, w in first_weights.items() if name.startswith("blocks.0"))
print("in one block:", in_block)
assert in_block == 12 * 8**2 + 4 * 8

# %% [markdown]
# It is $12 C^2 + 4 C$, and the same count serves for models a million times larger. Choosing
# the first weights is called **initialisation**. The matrices start random, for if all neurons
# began alike they would get the same gradient and stay alike. They are scaled by one over the
# square root of their number of inputs, their **fan-in**, for the reason in lesson 7.

# %% [markdown]
# ## Forward
#
# Now the picture, as code. Each op returns its output and what it saved, and we file the latter
# in `s`. The two branches have the same outline: norm, linear, something, linear.

# %%
from tinyarith.ops import (
    attention,
    cross_entropy,
    embedding,
    gelu,
    layer_norm,
    learned_positions,
    linear,
)


def forward(w, ids):
    s = {}

    def norm(name, x):
        y, s[name] = layer_norm.forward(x, w[name + ".gain"], w[name + ".bias"])
        return y

    def product(name, x):
        y, s[name] = linear.forward(x, w[name])
        return y

    x, s["tokens"] = embedding.forward(w["token_embedding"], ids)
    x, s["positions"] = learned_positions.forward(x, w["position_embedding"], 0)
    for b in ("blocks.0.", "blocks.1."):
        h = product(b + "attn.qkv", norm(b + "attn_norm", x))
        h, s[b + "attn"] = attention.forward(h, config.heads, None, 0)
        x = x + product(b + "attn.out", h)

        h = product(b + "mlp.up", norm(b + "mlp_norm", x))
        h, s[b + "gelu"] = gelu.forward(h)
        x = x + product(b + "mlp.down", h)
    return product("head", norm("final_norm", x)), s


# %% [markdown]
# That is all of it. Let us give it a batch of two sums, with the inputs, targets and loss mask
# of lesson 5.
#
# > **Predict.** The weights are random. About what will the loss be?

# %%
from tinyarith.data.tokenizer import FIVE_OPS_TOKENIZER as tokenizer

lines = np.array([tokenizer.encode(line) for line in ("123+045=8610", "999+001=0001")])
ids, targets = lines[:, :-1], lines[:, 1:]
mask = np.tile(np.arange(11) >= 7, (2, 1))
loss_weights = mask / mask.sum()


def loss_of(w):
    return cross_entropy.forward(forward(w, ids)[0], targets, loss_weights)[0].loss


logits = forward(first_weights, ids)[0]
print(
    f"logits: {logits.shape}, of size {logits.std():.1f}.  loss: {loss_of(first_weights):.2f}"
)
assert np.log(17) < loss_of(first_weights) < np.log(17) + 1

# %% [markdown]
# Above the $\log 17 = 2.83$ of knowing nothing, as lesson 5 foretold. The last layer norm and
# the head make logits of size about 1, which cost about 3.3 on average. The rest is the luck of
# a batch with only eight targets.

# %% [markdown]
# ## Backward
#
# Read `forward` from the bottom up, and replace each op by its backward pass. Wherever it said
# `x = x + branch`, the gradient goes both ways, and the two are added:
# `dx = dx + what the branch hands back`. The weights' gradients are filed in `g`.


# %%
def backward(dlogits, s):
    g = {}

    def norm(name, dy):
        dx, g[name + ".gain"], g[name + ".bias"] = layer_norm.backward(dy, s[name])
        return dx

    def product(name, dy):
        dx, g[name] = linear.backward(dy, s[name])
        return dx

    dx = norm("final_norm", product("head", dlogits))
    for b in ("blocks.1.", "blocks.0."):
        dh = product(b + "mlp.down", dx)
        dh = gelu.backward(dh, s[b + "gelu"])
        dx = dx + norm(b + "mlp_norm", product(b + "mlp.up", dh))

        dh = product(b + "attn.out", dx)
        dh = attention.backward(dh, s[b + "attn"])
        dx = dx + norm(b + "attn_norm", product(b + "attn.qkv", dh))
    dx, g["position_embedding"] = learned_positions.backward(dx, s["positions"])
    g["token_embedding"] = embedding.backward(dx, s["tokens"])
    return g


# %% [markdown]
# Now the test that the whole course has led up to: nudge every weight of the model, both ways.
# Following lesson 6, we first add some noise, which turns the weights into float64 and moves
# the gains away from 1.

# %%
w = {name: x + 0.2 * rng.normal(size=x.shape) for name, x in first_weights.items()}
logits, s = forward(w, ids)
_, saved_loss = cross_entropy.forward(logits, targets, loss_weights)
g = backward(cross_entropy.backward(1.0, saved_loss), s)

for name in w:
    check_gradient(name, g[name], lambda: loss_of(w), w[name])

# %% [markdown]
# Every one is right. The finite differences took nearly 4,000 forward passes, and `backward`
# ran once.
#
# > **Predict.** The loss mask leaves the prompt's predictions out of the loss. So does the
# > embedding of position 0 get any gradient?

# %%
sizes = abs(g["position_embedding"]).max(-1)
print("largest gradient at each position:", sizes)
assert sizes[:11].all() and sizes[11] == 0

# %% [markdown]
# It does. The answer's positions looked at the prompt through attention, and the gradient went
# back the same way. Only position 11 gets none, as the last token of a line is never an input.

# %% [markdown]
# ## The package's model
#
# `tinyarith/model/block.py` and `tinyarith/model/transformer.py` are these two functions, with
# the other positional encodings and Llama's ops added as options. Our `product(name, x)` is
# written `run(linear, x, at=name)` there, and `back(linear, dy, at=name)` on the way back. They
# take a *table* of ops, so that the same model can run on faster ops, on a graphics card, or on
# the ops that you write. `REFERENCE` holds the readable ones that we have met.

# %%
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.ops.table import REFERENCE
from tinyarith.training.step import loss_and_gradients

batch = MicroBatch(ids, targets, loss_weights)
losses, their_g = loss_and_gradients(REFERENCE, config, w, batch)
assert np.isclose(losses.loss, loss_of(w))
assert their_g.keys() == g.keys() and all(np.allclose(their_g[name], g[name]) for name in g)
print("The package agrees on the loss and on every gradient.")

# %% [markdown]
# ## Writing without repeating yourself
#
# To write an answer, lesson 1 ran the model on the whole text so far, again for every token.
#
# > **Predict.** When a token is added at the end, what happens to the keys and values of the
# > earlier positions?

# %%
shorter = forward(w, ids[:, :8])[1]["blocks.1.attn"]
longer = forward(w, ids[:, :9])[1]["blocks.1.attn"]
same = np.allclose(shorter.k, longer.k[:, :, :8]) and np.allclose(shorter.v, longer.v[:, :, :8])
print("unchanged:", same)
assert same

# %% [markdown]
# Nothing, thanks to the causal mask. And keys and values are all that a new position needs from
# the old ones. So we can keep them, in what is called a **KV cache**, and run the model on the
# new token alone.
#
# Let us build one, for a single line. Each block keeps a list of its keys and a list of its
# values. The new token adds one entry to each, and its one query meets all the keys so far.
# Every other op works on one position anyway.
#
# > **Predict.** Where will the causal mask go in our code? And what must the new token be told,
# > that it could have found for itself in a whole line?


# %%
def new_cache():
    return {b: ([], []) for b in ("blocks.0.", "blocks.1.")}


def read_one(token, position, cache):
    def norm(name, x):
        return layer_norm.forward(x, w[name + ".gain"], w[name + ".bias"])[0]

    H, D = config.heads, config.head_width
    x = w["token_embedding"][token] + w["position_embedding"][position]  # (C,)
    for b, (keys, values) in cache.items():
        q, k, v = (norm(b + "attn_norm", x) @ w[b + "attn.qkv"]).reshape(3, H, D)
        keys.append(k)
        values.append(v)
        scores = q[:, None] @ np.stack(keys, -1) / np.sqrt(D)  # (H, 1, D) @ (H, D, T)
        mixed = attention.softmax(scores) @ np.stack(values, 1)  # (H, 1, T) @ (H, T, D)
        x = x + mixed.ravel() @ w[b + "attn.out"]

        hidden = gelu.forward(norm(b + "mlp_norm", x) @ w[b + "mlp.up"])[0]
        x = x + hidden @ w[b + "mlp.down"]
    return norm("final_norm", x) @ w["head"]


cache = new_cache()
one_by_one = [read_one(token, position, cache) for position, token in enumerate(ids[0])]
assert np.allclose(one_by_one, forward(w, ids)[0][0])
print("The same logits as from the whole line, at all", len(one_by_one), "positions.")

# %% [markdown]
# There is no mask, because the future is not in the cache yet. And the token must be told its
# position: forgetting that is the usual bug.
#
# The package's `decode` works in this way, but reads the whole prompt in one call, which is
# called the **prefill**. It must write just what the slow loop writes.

# %%
from tinyarith.model.decoding import decode

text = ids[:, :8]
for _ in range(4):
    best = forward(w, text)[0][:, -1].argmax(-1)
    text = np.hstack([text, best[:, None]])


cached = decode(REFERENCE, config, w, ids[:, :8], steps=4).tokens
print("slow loop: ", [tokenizer.decode(row) for row in text[:, 8:]])
print("with cache:", [tokenizer.decode(row) for row in cached])
assert (cached == text[:, 8:]).all()

# %% [markdown]
# The same nonsense both ways, as we have not trained it yet.

# %% [markdown]
# ## Take it with you
#
# - A transformer is a stream, to which attention and MLP branches add in turn.
# - Its backward pass is its forward pass read from the bottom up.
# - Earlier keys and values never change, so decoding keeps them.
#
# In PyTorch, a block is close to `torch.nn.TransformerEncoderLayer` with `norm_first=True`,
# `activation="gelu"`, `dropout=0` and a causal mask.
#
# This command lists every op of a trained model, forward and then backward:
#
#     tinyarith audit "123*45"

# %% [markdown]
# ## Exercises
#
# 1. The trained model of lesson 1 has width 64, 3 blocks, 17 tokens and 40 learned positions.
#    Count its weights with a pencil. Then do the same for GPT-2's smallest model, with width
#    768, 12 blocks, 50,257 tokens and 1,024 positions. It has no matrix for its head, but uses
#    the token embedding again. Why does our formula fall a little short of its true
#    124,439,808?
# 2. Set every `attn.out` and `mlp.down` matrix to zero. What model is left? Which weights still
#    get a gradient? Could it be trained from there, when an MLP that is all zeros cannot?
# 3. A prompt has 8 tokens and the model writes 24. How many positions go through the model with
#    a KV cache, and without one? How many numbers does the cache of a model with 32 blocks and
#    width 4,096 hold, for 8,000 tokens? Why does it keep no queries?
#
# Try them before you open [the solutions](solutions/12_the_whole_model.md). Then write the
# block and the decoding loop yourself, and have them marked:
#
#     tinyarith practice check my-ops block
#     tinyarith practice check my-ops decoding
