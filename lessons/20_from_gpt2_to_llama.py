# %% [markdown]
# # Lesson 20: From GPT-2's block to Llama's
#
# The block of lesson 12 is very nearly that of GPT-2, from 2019. Most open models since 2023
# use Llama's, and its description can sound like another machine: RMSNorm, SwiGLU, RoPE,
# grouped-query attention. It is the same block with four parts swapped. We shall swap them one
# at a time, derive the new gradients, and then ask what we gained.

# %%
import numpy as np

from tinyarith.lesson import begin, check_gradient, panels, show

begin()

# %% [markdown]
# ## Swap 1: RMSNorm
#
# Layer norm is there to keep sizes steady, and centring plays no part in that. **RMSNorm**
# drops the centring and the bias, and only divides by the root mean square:
#
# $$
# r = \sqrt{\text{mean}(x^2) + \epsilon} \qquad \hat{x} = \frac{x}{r} \qquad y = \hat{x} \cdot
# \text{gain}
# $$
#
# By hand, $x = (1, 1, 7, 7)$ has a mean square of 25, so $\hat{x} = (0.2, 0.2, 1.4, 1.4)$.
#
# > **Predict.** Lesson 7's gradient had two parts taken out, a shift and a stretch, because
# > layer norm ignores both. Which does RMSNorm ignore? Write down its `dx` with no algebra.

# %%
from tinyarith.ops import rms_norm

rng = np.random.default_rng(0)
x, dy = rng.normal(size=(2, 2, 3, 5))
gain = rng.normal(size=5)

r = np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
x_hat, dx_hat = x / r, dy * gain
dx = (dx_hat - x_hat * (dx_hat * x_hat).mean(-1, keepdims=True)) / r

assert np.allclose(rms_norm.forward(x, gain)[0], x_hat * gain)
check_gradient("dx", dx, lambda: (rms_norm.forward(x, gain)[0] * dy).sum(), x)

# %% [markdown]
# It still ignores a stretch, so that term stays. It does notice a shift, so that term goes. We
# save one pass over the vector in each direction.

# %% [markdown]
# ## Swap 2: SwiGLU
#
# Call a neuron's input $u$. In lesson 8, GELU was $u$ times a gate between 0 and 1, and the
# gate was worked out from that same $u$. A **gated linear unit** (GLU) gives each neuron a
# second input $v$, from weights of its own, and multiplies the output by it. **SwiGLU** is the
# kind whose activation function is **SiLU**, also called Swish, a near twin of GELU:
#
# $$
# s = \frac{1}{1 + e^{-u}} \qquad \text{SiLU}(u) = u \, s \qquad y = \text{SiLU}(u) \cdot v
# $$
#
# The function $s$ is the **sigmoid**. It climbs from 0 to 1, and its value at $-u$ is $1 - s$.
# Now $u$ decides *whether* the neuron speaks, and $v$ *what* it says.
#
# > **Predict.** Give one neuron $(u, v) = (a, b)$, and another $(-a, -b)$. Add their outputs.
# > What function of $a$ and $b$ is that?

# %%
from tinyarith.ops import gelu, swiglu

a, b = np.meshgrid(np.linspace(-3, 3, 61), np.linspace(-3, 3, 61))
two_neurons = swiglu.forward(np.stack([a, -a, b, -b], -1))[0]  # all the u, then all the v
print(f"largest gap from a * b: {abs(two_neurons.sum(-1) - a * b).max():.0e}")
assert np.allclose(two_neurons.sum(-1), a * b)

# %%
figure, all_axes = panels(3, 10.5, 3.3)
surfaces = {
    "a GELU neuron, on a + b": gelu.forward(a + b)[0],
    "a SwiGLU neuron, on a and b": two_neurons[:, :, 0],
    "two SwiGLU neurons": two_neurons.sum(-1),
}
for axes, (title, values) in zip(all_axes, surfaces.items()):
    image = axes.contourf(a, b, values, np.linspace(-9.5, 9.5, 20), cmap="RdBu")
    axes.set(title=title, xlabel="a", ylabel="b")
figure.colorbar(image, label="output", ticks=[-9, 0, 9])
show(figure, "neurons")

# %% [markdown]
# Exactly $a b$. Let $s$ be the sigmoid of $a$. The first neuron gives $a \, s \, b$. The second
# gives $(-a) (1 - s) (-b)$, which is $a \, (1 - s) \, b$. In their sum, $s$ and $1 - s$ add up
# to 1.
#
# A GELU neuron sees only one weighted sum of its inputs. So its bands of equal output in the
# picture are straight, and it takes several such neurons to get near a product.
#
# The backward pass is the product rule. The slope of the sigmoid is $s (1 - s)$, so the slope
# of $u \, s$ is $s + u \, s (1 - s)$:
#
# $$dv = dy \cdot u \, s \qquad du = dy \cdot v \cdot (s + u \, s (1 - s))$$

# %%
x, dy = rng.normal(size=(2, 3, 10)), rng.normal(size=(2, 3, 5))
u, v = x[:, :, :5], x[:, :, 5:]
s = 1 / (1 + np.exp(-u))

du, dv = dy * v * (s + u * s * (1 - s)), dy * u * s
check_gradient("du", du, lambda: (swiglu.forward(x)[0] * dy).sum(), u)
check_gradient("dv", dv, lambda: (swiglu.forward(x)[0] * dy).sum(), v)

# %% [markdown]
# A neuron now has three vectors of weights, two in and one out, where it had two. Each vector
# has $C$ numbers, so the old MLP of $4 C$ neurons had $8 C^2$ weights. To keep that total at
# $3 C$ weights a neuron, we can afford about $8 C / 3$ neurons. That is where the odd hidden
# widths of these models come from.

# %% [markdown]
# ## Swap 3: RoPE
#
# GPT-2 adds a learned vector for each position, so it has nothing to add after its 1,024th
# token. Llama has no such table. In every block it turns the queries and keys by RoPE, which we
# derived in lesson 11. (The next lesson asks whether that lets a model *use* longer texts.)

# %% [markdown]
# ## Swap 4: grouped-query attention
#
# This one is for inference. The KV cache holds a key and a value for every token, in every head
# of every block, and all of it is read again for each new token.
#
# > **Predict.** The largest Llama 2 has 80 blocks, of 64 heads, with $D = 128$. At two bytes a
# > number, how large would its cache be for one text of 4,096 tokens?


# %%
def cache_gigabytes(kv_heads):
    return 2 * 80 * kv_heads * 128 * 4096 * 2 / 1e9  # the first 2 is for keys and values


print(f"64 heads: {cache_gigabytes(64):.1f} GB   8 heads: {cache_gigabytes(8):.1f} GB")

# %% [markdown]
# Nearly 11 GB for each conversation. But queries are not cached. So **grouped-query attention**
# (GQA) keeps all 64 query heads, and has only 8 heads of keys and values, each serving a group
# of 8. The heads of a group can still look in different places, for they ask different
# questions. With a single group it is called **multi-query attention**.
#
# The simplest way to compute it is to repeat each key and value head, and then use our usual
# attention. Here are 4 query heads and 2 groups, with $D = 1$.
#
# > **Predict.** What is the backward pass of repeating? If the four copies of the keys get
# > gradients (1, 2, 3, 4), what do the two real ones get?

# %%
from tinyarith.ops import repeat_kv

qkv = np.array([[[1.0, 2, 3, 4, 50, 60, 700, 800]]])  # 4 queries, 2 keys, 2 values
repeated, saved = repeat_kv.forward(qkv, heads=4, kv_heads=2)
dqkv = repeat_kv.backward(np.array([[[0.0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0]]]), saved)
print("keys:", repeated[0, 0, 4:8], "  their gradients:", dqkv[0, 0, 4:6])
assert dqkv[0, 0, 4:6].tolist() == [1 + 2, 3 + 4]

# %% [markdown]
# Our oldest rule: what is used several times gets the sum of its gradients. (The package
# repeats them before it caches them, which is simple and saves no memory. A real server caches
# first.)

# %% [markdown]
# ## The whole of Llama
#
# Set this beside `forward` in lesson 12. The stream, the two branches and the attention itself
# have not changed. Nor has the place of the norm, at the start of each branch, which is called
# **pre-norm**.
#
# There is one more option. With **tied embeddings** the model has no head of its own, and
# scores each token by a dot product with that token's embedding. GPT-2 does this, and so do
# many small Llamas, in which the table is a large part of the weights.

# %%
from tinyarith.model import transformer
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import count_parameters, initial_weights
from tinyarith.ops import attention, rope
from tinyarith.ops.table import REFERENCE

LLAMA = dict(norm="rms", mlp="swiglu", positions="rope")


def llama(config, w, ids):
    def norm(name, x):
        return rms_norm.forward(x, w[name + ".gain"])[0]  # swap 1

    x = w["token_embedding"][ids]
    for b in (f"blocks.{layer}." for layer in range(config.layers)):
        qkv = norm(b + "attn_norm", x) @ w[b + "attn.qkv"]
        qkv, _ = repeat_kv.forward(qkv, config.heads, config.kv_heads)  # swap 4
        qkv, _ = rope.forward(qkv, config.heads, 0, config.rope_base)  # swap 3
        x = x + attention.forward(qkv, config.heads, None, 0)[0] @ w[b + "attn.out"]

        h, _ = swiglu.forward(norm(b + "mlp_norm", x) @ w[b + "mlp.up"])  # swap 2
        x = x + h @ w[b + "mlp.down"]
    return norm("final_norm", x) @ w["token_embedding"].T


config = ModelConfig(
    17, 12, layers=2, width=16, heads=4, kv_heads=2, tie_embeddings=True, **LLAMA
)
w = {n: x + 0.2 * rng.normal(size=x.shape) for n, x in initial_weights(config, rng).items()}
ids = rng.integers(17, size=(3, 11))
assert np.allclose(llama(config, w, ids), transformer.forward(REFERENCE, config, w, ids)[0])
print("The package agrees.")

# %% [markdown]
# Is that really all? Then a published model's size should follow from its few published
# settings. SmolLM2 is a small Llama, which we shall run in lesson 24. It has 49,152 tokens, 30
# blocks of width 576, 9 heads in 3 groups, 1,536 neurons in each MLP, and tied embeddings.
#
# > **Predict.** Roughly how many parameters is that? Where are most of them?

# %%
V, C, layers, H, K, neurons = 49_152, 576, 30, 9, 3, 1536
parts = {
    "embedding": V * C,
    "attention": layers * (2 * C * C + 2 * C * K * (C // H)),  # q and out, then k and v
    "MLPs": layers * 3 * C * neurons,
    "norms": (2 * layers + 1) * C,
}
for name, count in (parts | {"in all": sum(parts.values())}).items():
    print(f"{name:10}{count:12,}")

shape = dict(kv_heads=K, mlp_width=neurons, tie_embeddings=True)
assert sum(parts.values()) == count_parameters(
    ModelConfig(V, 8192, layers, C, H, **shape, **LLAMA)
)

# %% [markdown]
# That is the 135M in its name, and well over half of it is in the MLPs.

# %% [markdown]
# ## Is it better?
#
# Let us train a model of one block of each kind, at the same width, on the two-digit sums of
# lesson 19. A third has Llama's block with swap 3 undone. Each gets three seeds. We draw a
# fresh batch at every step, and compare the training loss.
#
# > **Predict.** Which will learn faster? Will the gap between the blocks be larger than the gap
# > between two seeds of one block?

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.tokenizer import FIVE_OPS_TOKENIZER as tokenizer
from tinyarith.optim import adamw, clipping
from tinyarith.training.step import loss_and_gradients

texts = [f"{a:02}+{b:02}=" + f"{a + b:03}"[::-1] for a in range(100) for b in range(100)]
lines = np.array([tokenizer.encode(text) for text in texts])


def train(config, seed, steps=300):
    rng, losses = np.random.default_rng(seed), []
    w = initial_weights(config, rng)
    m, v = ({name: 0 * x for name, x in w.items()} for _ in range(2))
    for step in range(1, steps + 1):
        chosen = rng.choice(lines, 32)  # only the positions from 5 on have a target
        batch = MicroBatch(
            chosen[:, :-1], chosen[:, 6:], np.full((32, 3), 1 / 96, "f"), first=5
        )
        result, grads = loss_and_gradients(FAST, config, w, batch)
        grads, _ = clipping.clip(grads, 1.0)
        settings = adamw.Settings(step, 5e-3, 0.9, 0.98, 1e-8, 0)
        for name in w:
            adamw.update(w[name], grads[name], m[name], v[name], settings)
        losses.append(float(result.loss))
    return np.reshape(losses, (-1, 20)).mean(-1)


blocks = {
    "GPT-2": {},
    "Llama": dict(LLAMA, kv_heads=2),
    "Llama, learned positions": dict(LLAMA, kv_heads=2, positions="learned"),
}
curves = {}
for name, block in blocks.items():
    config = ModelConfig(17, 9, layers=1, width=32, heads=4, **block)
    curves[name] = np.array([train(config, seed) for seed in range(3)])
    print(f"{name:25}{count_parameters(config):,} parameters, last losses", curves[name][:, -1])

gpt2, with_rope, with_table = (runs[:, -1] for runs in curves.values())
assert np.median(with_rope) > 1.4 > max(np.median(gpt2), np.median(with_table))

# %%
figure, axes = panels()
for colour, (name, runs) in zip(("C0", "C1", "C2"), curves.items()):
    axes.plot(range(20, 301, 20), runs.T, colour)[0].set_label(name)
axes.set(xlabel="step", ylabel="mean loss of 20 steps", ylim=(0, None))
axes.legend()
show(figure, "two-blocks")

# %% [markdown]
# Here the newer block *loses*. The hundreds digit is easy, and a guess at each of the other two
# costs $\log 10$. So every run first settles near $\frac{2}{3} \log 10 = 1.54$, and Llama's are
# still there at the end. The third model shows which swap is to blame. In our lines each digit
# has a fixed position, so a table of positions is just what is needed, and RoPE gives only
# distances.
#
# Between the other two we cannot choose. A run leaves the **plateau** early or late by the luck
# of its seed, and one seed of each could have "shown" either to be better. And we tuned
# nothing: all three got the same rate.
#
# Llama's choices were made for billions of weights, long texts and cheap inference. A small
# test cannot confirm them or refute them. What it can teach is to change one part at a time,
# and to run more than one seed.

# %% [markdown]
# ## Take it with you
#
# - RMSNorm is layer norm without the centring, and its gradient loses the matching term.
# - A SwiGLU neuron multiplies two projections of the stream.
# - RoPE takes the place of the position table, and GQA shrinks the KV cache.
# - All else is GPT-2, less the biases in its linear layers, which we never had.
#
# In PyTorch: `torch.nn.RMSNorm`, `F.silu(u) * v`, and `scaled_dot_product_attention` with
# `enable_gqa=True`. This trains a Llama on our five operations:
#
#     tinyarith train --norm rms --mlp swiglu --positions rope --kv-heads 2 --run-name llama
#
# Write the three new ops yourself, and have them marked:
#
#     tinyarith practice check my-ops rms_norm
#     tinyarith practice check my-ops swiglu
#     tinyarith practice check my-ops repeat_kv

# %% [markdown]
# ## Exercises
#
# 1. For which inputs do RMSNorm and layer norm give the same $\hat{x}$? Use that to turn a
#    trained model's layer norms into RMSNorms (with a bias) without changing its logits, by
#    editing only the weights that *write* to the stream.
# 2. Llama 2's smallest model has 32,000 tokens, 32 blocks of width 4,096, 32 heads with no
#    grouping, 11,008 neurons in each MLP, and a head of its own. Count its parameters. At what
#    length does one text's KV cache hold as many numbers as the weights?
# 3. Our `llama` repeats the keys and then turns them by RoPE. A real server turns them, caches
#    them, and repeats them last. Why is the result the same? What would go wrong with the
#    saving if each head had RoPE speeds of its own?
# 4. With tied embeddings, take away all the blocks, and set the last gain to 1. Show that the
#    model's likeliest next token is then nearly always the token that it has just read. What
#    does that predict for the first loss of a tied model, if its table starts large?
#
# When you have tried them, read [the solutions](solutions/20_from_gpt2_to_llama.md).
