# %% [markdown]
# # Lesson 28: FLOPs, memory and scaling
#
# A large model is trained once, at great cost. Before it starts, its makers must say how long
# the run will take, whether it will fit in memory, and how good the model will be. The first
# two need only counting. For the third we shall fit a law to small runs, predict a larger run,
# and then make that run. This lesson needs lessons 1 to 14.

# %%
import numpy as np

from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## Six FLOPs for each weight and token
#
# A **FLOP** is one floating-point operation, such as an addition or a multiplication. The FLOPs
# of a whole run are called its **compute**. Most of them are in the linear layers.
#
# Send one token through a matrix of 3 inputs and 2 outputs. Each of the 6 weights multiplies
# one input, and the product is added to one output. That is 12 FLOPs: two for each weight.
#
# > **Predict.** Lesson 4's backward pass is `dx = dy @ weight.T` and `dweight = x.T @ dy`. How
# > many FLOPs does each of these lines take, for each weight and token?

# %%
from tinyarith.ops import linear

forward, backward = linear.SPEC.flops(B=1, T=1, inputs=3, outputs=2)
print(f"6 weights and one token: {forward} FLOPs forward, and {backward} backward")
assert (forward, backward) == (2 * 6, 4 * 6)

# %% [markdown]
# Two each. For `dx`, each weight multiplies one entry of `dy`, and the product is added to one
# entry of `dx`. For `dweight`, each weight's gradient gains one product of an `x` and a `dy`.
# So a weight costs 2 FLOPs forward and 4 backward. Training $N$ weights on $D$ tokens takes
#
# $$\text{compute} \approx 6 N D$$
#
# These are the letters that papers on scaling use. In this lesson, $D$ is not a head's width.
#
# Finding $N$ is as easy. A block of width $C$ has $3 C^2$ weights in `qkv`, $C^2$ in `out`, and
# $4 C^2$ in each of `up` and `down`. That makes $12 C^2$. Add the head, but leave out the
# embeddings, which are looked up and never multiplied.

# %% [markdown]
# ## Checking it against an audit
#
# Each op declares its own FLOPs, and an audit lists them for every call of one training step.
# We shall add them up, for a batch of four products.
#
# > **Predict.** $6 N D$ leaves out attention's scores, the norms and GELU. Will it be nearer to
# > the whole count in a narrow model, or in a wide one?

# %%
import tinyarith

errors = []
print("width         N       6ND    linear attention  the rest  6ND is short by")
for C in (16, 64, 256):
    recipe = tinyarith.make_recipe("multiply", layers=2, width=C, heads=2, optimizer="adamw")
    step = tinyarith.trace(["123*456", "987*654", "555*111", "246*802"], recipe)
    passes = [row for row in step.rows if row.direction != "update"]
    total = sum(row.flops for row in passes)
    products, scores = (
        sum(row.flops for row in passes if row.op == op) for op in ("linear", "attention")
    )
    N = 2 * 12 * C**2 + C * recipe.model_config.vocab_size
    D = step.micro_batch.tokens.size
    errors.append(1 - 6 * N * D / total)
    counts = (6 * N * D, products, scores, total - products - scores)
    print(f"{C:5}{N:10,}", *(f"{count:9.2e}" for count in counts), f"{errors[-1]:8.1%}")
    assert products == 6 * N * D

assert errors[0] > errors[1] > errors[2] and errors[2] < 0.05

# %% [markdown]
# For the linear layers $6 N D$ is exact. They grow as $C^2$ and the other ops only as $C$, so
# the wider the model, the less the others matter. Attention also grows with the length of the
# text, and exercise 1 asks when it catches up. We left out the optimiser too. It runs once for
# a whole batch, so its cost is shared among all of the batch's tokens.
#
# The audit's figures were counted from each op's formulas, so this compares a rough count with
# a careful one. Neither is a time. For that, divide by the FLOPs that your machine does in a
# second. And note that an op with few FLOPs can still be slow, if it spends its time
# fetching and storing numbers. Lesson 16 says more.

# %% [markdown]
# ## Counting memory
#
# A float32 takes 4 bytes. AdamW needs four numbers for each weight: the weight, its gradient
# and two running averages. That is 16 bytes for each weight.
#
# The other cost is the activations, which each forward saves for its backward. Here is what one
# block keeps for one token, in a text of $T$ tokens with $H$ heads:
#
#     the two norms     x_hat                         2C
#     qkv, out and up   their inputs                  3C
#     attention         q, k and v                    3C
#                       a row of weights, each head   HT
#     GELU              its input and its gate        8C
#     down              its input                     4C
#
# That is $20 C + H T$ numbers. Python's `tracemalloc` counts the bytes that are really in use,
# NumPy's included, so we can measure it.
#
# > **Predict.** Take 4 blocks of width 64 with 4 heads, and a batch of 16 texts of 32 tokens.
# > Which needs more memory: the weights with their gradients and averages, or the activations?

# %%
import tracemalloc

from tinyarith.model import transformer
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import count_parameters, initial_weights
from tinyarith.ops.table import REFERENCE

B, T, C, H, layers = 16, 32, 64, 4, 4
config, rng = ModelConfig(10, T, layers, C, H), np.random.default_rng(0)
counted = {"weights and averages": 12 * count_parameters(config)}
counted["activations"] = 4 * B * T * layers * (20 * C + H * T)
counted["gradients"] = 4 * count_parameters(config)

tracemalloc.start()
w = initial_weights(config, rng)
averages = [np.zeros_like(x) for x in w.values() for _ in ("m", "v")]
in_use = [0, tracemalloc.get_traced_memory()[0]]
logits, saved = transformer.forward(REFERENCE, config, w, rng.integers(10, size=(B, T)))
in_use.append(tracemalloc.get_traced_memory()[0])
grads = transformer.backward(REFERENCE, config, np.ones_like(logits), saved)
at_end, peak = tracemalloc.get_traced_memory()
tracemalloc.stop()

print(f"{'megabytes':22} counted  measured")
for (name, count), measured in zip(counted.items(), np.diff([*in_use, at_end])):
    print(f"{name:22}{count / 1e6:8.2f}{measured / 1e6:10.2f}")
    assert 0.9 < measured / count < 1.2
print(f"{'in all, at the peak':22}{sum(counted.values()) / 1e6:8.2f}{peak / 1e6:10.2f}")
assert 1 < peak / sum(counted.values()) < 1.5

# %% [markdown]
# The activations, by far. Each count is a little low, for we skipped the final norm, the logits
# and Python's own records. The peak is higher again, because an op makes temporary arrays while
# it works. So leave some room.
#
# Only the activations grow with the batch. If a run does not fit, send the batch through in
# parts and add up their gradients, which gives the same step. But the 16 bytes stay. A model of
# 7 billion weights needs 112 GB before it has read a single token.

# %% [markdown]
# ## A task that is never quite learned
#
# Sums would not do for our third question. A model soon learns the rule, and then nothing is
# left to learn. Text is different: a few of its words and facts are very common, and there is
# always a rarer one. So we shall invent a task of that kind, a phone book.
#
# It has 10,000 names of four digits, each with a random number of two digits. The model reads a
# name and must write its number. The $k$-th most popular name is asked for with a chance in
# proportion to $k^{-1.5}$, which is a form of **Zipf's law**.

# %%
from tinyarith.data.micro_batches import MicroBatch

rng = np.random.default_rng(0)
names = rng.permutation(10_000)[:, None] // [1000, 100, 10, 1] % 10
book = np.hstack([names, rng.integers(10, size=(10_000, 2))])
chances = np.arange(1, 10_001) ** -1.5
chances /= chances.sum()


def as_batch(lines):
    mask = np.tile(np.arange(5) >= 3, (len(lines), 1))  # the loss covers the number
    return MicroBatch(lines[:, :-1], lines[:, 1:], (mask / mask.sum()).astype(np.float32))


fresh = as_batch(rng.choice(book, 4000, p=chances))
for k in (1, 10, 100, 1000):
    print(f"name {k:<5}{book[k - 1, :4]} has {book[k - 1, 4:]}, chance {chances[k - 1]:.5f}")

# %% [markdown]
# We score a model by its loss on `fresh`, 4,000 further requests. Many of them are for names
# that it met in training. In lesson 14 that would have been a leak, since we wanted a rule.
# Here there is no rule, and what we measure is how much of the book a model remembers.

# %% [markdown]
# ## A ladder of small runs
#
# A larger model needs more data to fill it. So our runs climb a ladder, on which the number of
# steps grows with the width, and the learning rate shrinks with it. The rate falls to 0 by the
# end of each run. Every rung gets two seeds, so that we can see how much is luck.
#
# > **Predict.** If the width and the steps both double, by what factor does the compute grow?

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.optim import adamw
from tinyarith.training.step import loss_and_gradients


def compute(width, steps):
    return 6 * (12 * width**2 + 10 * width) * (steps * 64 * 5)


def train(width, steps, seed=0):
    config, rng = ModelConfig(10, 5, 1, width, heads=2), np.random.default_rng(seed)
    w = initial_weights(config, rng)
    m, v = ({name: 0 * x for name, x in w.items()} for _ in range(2))
    for step, lines in enumerate(rng.choice(book, (steps, 64), p=chances), 1):
        _, grads = loss_and_gradients(FAST, config, w, as_batch(lines))
        rate = 0.4 / width * min(step / 10, 1 - (step - 1) / steps)
        settings = adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0)
        for name in w:
            adamw.update(w[name], grads[name], m[name], v[name], settings)
    return float(loss_and_gradients(FAST, config, w, fresh)[0].loss)


widths = np.array([8, 12, 16, 24, 32])
flops = compute(widths, 12 * widths)
losses = np.array([[train(C, 12 * C, seed) for seed in (0, 1)] for C in widths.tolist()])
for C, cost, pair in zip(widths, flops, losses):
    print(f"width {C:2}   {12 * C:3} steps   {cost:.1e} FLOPs   losses {pair}")
assert losses[-1].max() < 0.7 * losses[0].min()

# %% [markdown]
# ## Fitting a law
#
# Nearly eight times: four for the weights, and two for the tokens. And each time that the
# compute is multiplied by some factor, the loss seems to be multiplied by another. That is the
# mark of a **power law**. When it ties a model's loss to its cost, it is a **scaling law**:
#
# $$\text{loss} = a \cdot \text{compute}^{-b}$$
#
# Take the log of both sides, and it becomes a straight line with the slope $-b$:
#
# $$\log(\text{loss}) = \log(a) - b \cdot \log(\text{compute})$$
#
# `np.polyfit` finds the line from which our ten points have the least sum of squared gaps. We
# extend it to the rung of width 64, which we have not run. To predict beyond the data in this
# way is **extrapolation**.
#
# A prediction can fail only if it has a range, and the range must be fixed *before* the run.
# Ours will be three times the typical gap between a small run and the line, to either side.

# %%
x, y = np.log(flops).repeat(2), np.log(losses).ravel()
slope, intercept = np.polyfit(x, y, 1)
gap = (y - (intercept + slope * x)).std(ddof=2)  # ddof=2, since the line was fitted to them


def law(flops):
    return np.exp(intercept) * flops**slope


target = compute(64, 12 * 64)
low, predicted, high = law(target) * np.exp([-3 * gap, 0, 3 * gap])
print(f"b = {-slope:.2f}: ten times the compute multiplies the loss by {10**slope:.2f}")
print(f"a small run is typically {gap:.0%} from the line")
print(f"at {target:.1e} FLOPs we predict {predicted:.3f}, and accept {low:.3f} to {high:.3f}")
assert 0.1 < -slope < 0.35 and gap < 0.15

# %% [markdown]
# ## The test
#
# This run takes more than twice the FLOPs of all ten small ones together. We shall report it
# whatever it gives. A prediction should also beat a lazy one, which is that the
# loss stays where the last rung left it.
#
# > **Predict.** Will the run land in the range? If it misses the line, on which side?

# %%
found, lazy = train(64, 12 * 64), losses[-1].mean()
print(f"the run gives {found:.3f}:", "inside the range" if low < found < high else "a miss")
for name, guess in {"the law": predicted, "the lazy guess": lazy}.items():
    print(f"{name} said {guess:.3f}, which is off by {guess / found - 1:+.0%}")
assert found < lazy and 1 / 1.6 < found / predicted < 1.6

# %%
figure, axes = panels()
span = np.array([flops[0], target])
axes.loglog(flops.repeat(2), losses.ravel(), "o", label="small runs")
axes.loglog(span, law(span), "--", color="grey", label="the law, fitted to them")
axes.vlines(target, low, high, color="silver", linewidth=8, label="the range that we accept")
axes.loglog(target, found, "*", markersize=12, label="the large run")
ticks = [0.15, 0.2, 0.3, 0.4, 0.6]
axes.set_yticks(ticks, map(str, ticks))
axes.tick_params(axis="y", which="minor", labelleft=False)
axes.set(xlabel="compute (FLOPs)", ylabel="loss on fresh requests")
axes.legend()
show(figure, "scaling-law")

# %% [markdown]
# On our machine the law said 0.161, and the run gave 0.185. That is much nearer than the lazy
# guess, at eight times the compute of any run that the law had seen. But it is only just inside
# the range. With a processor that rounds differently it can be just outside, so your run may
# say that we missed. (The `assert` allows far more, since it is there to catch broken code.)
#
# Was that bad luck? We tried `seed=1` and `seed=2` as well, and got 0.182 and 0.181. So it was
# not: the line bends, and the law was too hopeful. Our range allowed for the luck of a seed,
# and not for a wrong shape. It would be easy now to fit a curve that passes through the star.
# But that would be a new prediction, and only a still larger run could test it.
#
# Laws for real language models often add a constant to the loss, for the part of a text that
# nobody could predict, and that bends the line too. And they all predict a loss. A loss is
# not a score, and a skill such as adding can arrive quite suddenly.

# %% [markdown]
# ## Take it with you
#
# - Training takes about $6 N D$ FLOPs: 2 forward and 4 backward, for each weight and token.
# - With AdamW in float32 a weight takes 16 bytes. Activations come on top, and grow with the
#   batch.
# - A power law is a straight line when both axes are logarithmic. Fit it to cheap runs.
# - Write down the prediction and its range first. Then make the run, and report it either way.
# - A law holds for one task and one way of growing, and it may bend beyond the runs that it
#   saw.
#
# In PyTorch, `torch.utils.flop_counter.FlopCounterMode` counts the FLOPs of the products, and
# `torch.cuda.max_memory_allocated()` gives the peak. This lists the FLOPs of every op in a
# step:
#
#     tinyarith audit "123*45"

# %% [markdown]
# ## Exercises
#
# 1. For one token, attention takes a dot product with each of $T$ keys, and then mixes $T$
#    values. Count those FLOPs, forward and backward. At what $T$ do they equal those of the
#    block's linear layers?
# 2. You want to train 7 billion weights on 2 trillion tokens. Each GPU has 80 GB, and gets
#    through $4 \times 10^{14}$ FLOPs in a second. How many days will 1,000 of them take? How
#    few could hold the weights, with their gradients and averages?
# 3. Take the compute of the rung of width 16, and spend it on a model of width 64. How many
#    steps can you afford? What does the law predict, and what do you get?
# 4. Imagine a perfect learner, which knows a number once it has seen it, and otherwise guesses.
#    Work out its loss after $n$ requests. Is that a power law? How near to it is our large run?
# 5. Fit the law to the three lowest rungs alone, and predict the large run again. Then do so
#    with each seed alone. What does that say about our range?
#
# When you have tried them, read [the solutions](solutions/28_flops_memory_and_scaling.md).
