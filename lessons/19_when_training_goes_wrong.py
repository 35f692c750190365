# %% [markdown]
# # Lesson 19: When training goes wrong
#
# Most bugs stop a program. A bug in training seldom does: the loss still falls, only less far,
# and you cannot tell a broken run from a hard task. This lesson breaks a run in five ways, and
# catches each with a check that takes seconds. Do the checks in this order on any new model.

# %%
import numpy as np

from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## A run to break
#
# The task is two-digit sums, units first, such as `47+38=580`. The loss covers the last three
# tokens. The loop is lesson 14's, without the clipping and the schedule, which would soften the
# faults that we want to see. It takes its batches from a function.

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.tokenizer import FIVE_OPS_TOKENIZER as tokenizer
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import initial_weights
from tinyarith.optim import adamw
from tinyarith.training.step import loss_and_gradients

config = ModelConfig(17, max_length=9, layers=2, width=32, heads=4)
start = initial_weights(config, np.random.default_rng(0))
texts = [f"{a:02}+{b:02}=" + f"{a + b:03}"[::-1] for a in range(100) for b in range(100)]
lines = np.array([tokenizer.encode(text) for text in texts])


def as_batch(inputs, targets):
    mask = np.tile(np.arange(8) >= 5, (len(inputs), 1))
    return MicroBatch(inputs, targets, (mask / mask.sum()).astype(np.float32))


def healthy(rng, lines=lines):
    chosen = rng.choice(lines, 32)
    return as_batch(chosen[:, :-1], chosen[:, 1:])


def train(draw, steps, rate=3e-3, start=start):
    rng, losses = np.random.default_rng(0), []
    w, m, v = ({name: x * keep for name, x in start.items()} for keep in (1, 0, 0))
    for step in range(1, steps + 1):
        result, grads = loss_and_gradients(FAST, config, w, draw(rng))
        settings = adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0)
        for name in w:
            adamw.update(w[name], grads[name], m[name], v[name], settings)
        losses.append(float(result.loss))
    return w, np.array(losses)


# %% [markdown]
# ## Check 1: the first loss
#
# A new model should have no strong opinions, so with 17 tokens its loss should be near
# $\log 17 = 2.83$. Our first fault is a common one: every matrix is drawn with a standard
# deviation of 1, and not scaled down by the root of its number of inputs.
#
# > **Predict.** The head adds up 32 inputs of about size 1. With weights of size 1, how large
# > is a typical logit? Will the first loss be nearer to 3, 10 or 100?

# %%
from tinyarith.model.weights import is_matrix

rng = np.random.default_rng(0)
too_large = start | {
    n: rng.standard_normal(x.shape, "f") for n, x in start.items() if is_matrix(n)
}

good, bad = (train(healthy, 1, start=weights)[1][0] for weights in (start, too_large))
print(f"first loss: {good:.2f} with scaled weights, and {bad:.2f} without")
assert good < np.log(17) + 1 and 7 < bad < 20

# %% [markdown]
# The logits are about $\sqrt{32}$, or 6, in size. So the model is sure of a random token, and
# its first job will be to unlearn that. The healthy model has logits of size 1, so its loss is
# only a few tenths above $\log 17$. A first loss of several times $\log V$ is a fault.

# %% [markdown]
# ## Check 2: overfit one batch
#
# A model with thousands of weights can learn eight lines by heart, however hard the task. So
# train on just those. If the loss does not go to nearly 0, the trouble is in the code, and more
# data or more steps will not help.
#
# Here are two more faults, each of a single line. Read them before you run them.
#
# > **Predict.** Which of the three runs will reach a loss near 0?


# %%
def drawn_twice(rng, lines=lines):
    return as_batch(rng.choice(lines, 32)[:, :-1], rng.choice(lines, 32)[:, 1:])


def not_shifted(rng, lines=lines):
    chosen = rng.choice(lines, 32)
    return as_batch(chosen[:, :-1], chosen[:, :-1])


eight = rng.choice(lines, 8)
overfitted = {}
for draw in (healthy, drawn_twice, not_shifted):
    overfitted[draw.__name__] = w, losses = train(lambda rng: draw(rng, eight), 80)
    print(f"{draw.__name__:12} step 10: {losses[9]:.3f}   step 80: {losses[-1]:.3f}")

curves = {name: losses for name, (_, losses) in overfitted.items()}
assert curves["healthy"][-1] < 0.05 and curves["drawn_twice"][-1] > 1
assert curves["not_shifted"][-1] < 0.05 and curves["not_shifted"][9] < curves["healthy"][9]

# %%
figure, axes = panels()
for name, losses in curves.items():
    axes.semilogy(range(1, 81), losses, label=name)
axes.set(xlabel="step", ylabel="loss", title="Training on eight lines")
axes.legend()
show(figure, "one-batch")

# %% [markdown]
# `drawn_twice` pairs each input with the targets of some other line. Its loss does fall at
# first, as the model learns which digits are common, and on the full data that would pass for
# slow progress. Here it is plainly stuck.
#
# But `not_shifted` passes, and at first it even outruns the healthy run.

# %% [markdown]
# ## Check 3: read what it writes
#
# A loss can also be too good. So let each model write, with no teacher forcing, from prompts
# that it has just learned by heart.
#
# > **Predict.** In `not_shifted`, what is the target at the `=`? What will that model write?

# %%
from tinyarith.model.decoding import decode

print(f"{'the truth':12}", *(tokenizer.decode(line) for line in eight[:5]))
right = {}
for name in ("healthy", "not_shifted"):
    written = decode(FAST, config, overfitted[name][0], eight[:, :6], steps=3).tokens
    print(f"{name:12}", *map(tokenizer.decode, np.hstack([eight[:, :6], written])[:5]))
    right[name] = (written == eight[:, 6:]).all(-1).sum()
assert right == {"healthy": 8, "not_shifted": 0} and tokenizer.decode(written[:, 0]) == "=" * 8

# %% [markdown]
# It was trained to repeat the token in front of it, so every answer starts with another `=`.
# The loss measures the task that you set, which may not be the one that you meant. Whenever the
# target can be seen in the input, by this bug or through a missing causal mask, the loss is
# wonderful and the model is useless.

# %% [markdown]
# ## Check 4: sweep the learning rate
#
# Now the code works, and we go back to all the data. The hyperparameter that matters most is
# the learning rate, and nobody can guess it. So try several in short runs: a **sweep**. Make
# each ten times the last, since the right one could lie anywhere over several powers of ten.
#
# > **Predict.** Sketch the loss after 150 steps against the rate. If a run ends with a high
# > loss, can you tell from that whether its rate was too low or too high?

# %%
rates = [3e-5, 3e-4, 3e-3, 3e-2, 3e-1]
swept = {rate: train(healthy, 150, rate) for rate in rates}

ends = {rate: losses[-20:].mean() for rate, (_, losses) in swept.items()}
for rate, (_, losses) in swept.items():
    print(f"rate {rate:<7g} last 20 steps: {ends[rate]:.2f}   worst step: {losses.max():.2f}")
assert min(ends, key=ends.get) in rates[1:-1] and swept[0.3][1].max() > 1.5 * good

# %%
figure, (left, beside) = panels(2, 10, 3.5)
for rate, (_, losses) in swept.items():
    left.plot(range(1, 151), losses, label=f"{rate:g}", linewidth=1)
    beside.semilogx(rate, ends[rate], "o", zorder=3)
beside.semilogx(rates, list(ends.values()), color="grey")
left.set(xlabel="step", ylabel="loss", ylim=(1, 4.5))
left.legend(title="rate", ncols=3)
beside.set(xlabel="learning rate", ylabel="mean loss of the last 20 steps")
show(figure, "sweep")

# %% [markdown]
# A valley, so one final loss cannot tell you which side you are on. The curves can. Too low a
# rate gives a slow, steady fall. Too high a rate drops at once and then stalls, or leaps
# *upward*. If the best rate is at the edge of your sweep, widen the sweep. (Even our best run
# has far to go. A short sweep only finds the right region.)
#
# The highest rate gave no error and no `nan`, and its last loss looks quite ordinary. Let us
# see what happened inside it.

# %% [markdown]
# ## Check 5: read the activations
#
# Three numbers say a lot about a block:
#
# - The size of the residual stream, as its **root mean square** (RMS).
# - The largest attention weight in a row, on average. Near 1, the softmax is **saturated**,
#   and by lesson 10 passes almost no gradient.
# - The fraction of **dead neurons**: those whose input to GELU is below -3 for every token.
#   There GELU is nearly flat, so they give nothing and get almost no gradient.

# %%
from tinyarith.introspection.traced import traced
from tinyarith.model import transformer
from tinyarith.ops.table import REFERENCE


def rms(x):
    return float(np.sqrt((x * x).mean()))


def vital_signs(w):
    calls = []
    transformer.forward(traced(REFERENCE, calls), config, w, lines[::37, :-1])
    call = {call.name: call for call in calls}
    stream = rms(call["blocks.1.mlp_sum"].outputs[0])
    largest = call["blocks.1.attn"].saved.probs[:, :, 5:].max(-1).mean()
    dead = (call["blocks.1.mlp.up"].outputs[0] < -3).all((0, 1)).mean()
    return stream, largest, dead


print("the last block   stream   largest weight   dead")
models = {"untrained": start, "rate 0.003": swept[3e-3][0], "rate 0.3": swept[0.3][0]}
signs = {name: vital_signs(w) for name, w in models.items()}
for name, (stream, largest, dead) in signs.items():
    print(f"{name:12}{stream:11.1f}{largest:17.2f}{dead:7.0%}")
assert stream > 100 * signs["rate 0.003"][0] and largest > 0.9 and dead > 0.2
assert signs["rate 0.003"][1] < 0.8 and signs["rate 0.003"][2] < 0.05

# %% [markdown]
# The healthy model's stream has grown a few times. The other's is in the thousands, its
# attention is saturated, and a large part of its neurons are dead. Adam moves each weight by
# about the rate at each step, and 0.3 is more than the size of a typical weight. The loss did
# not show the explosion, because a layer norm scales the stream back to size 1 before anything
# reads it. But the parts that no longer get a gradient will be slow to come back.

# %% [markdown]
# ## Check 6: read the gradients
#
# The last fault is quieter than any so far. Someone has read that it helps to start a branch at
# zero, and has zeroed both matrices of each MLP.

# %%
zeroed = start | {name: 0 * x for name, x in start.items() if ".mlp." in name}

_, losses = train(lambda rng: healthy(rng, eight), 80, start=zeroed)
print(f"first loss {losses[0]:.2f}, and {losses[-1]:.3f} after 80 steps on eight lines")
assert losses[0] < np.log(17) + 1 and losses[-1] < 0.1

# %% [markdown]
# It passes checks 1 and 2, and it would pass a gradient check, for the backward pass is right.
# So look at each tensor's gradient. Look too at its **update ratio**: the RMS of its change in
# one step, divided by the RMS of the tensor itself.
#
# > **Predict.** The gradient of `down` is its input times `dy`. The gradient of `up` has come
# > back through `down`. What are they at the start? And after 30 steps?

# %%
print(f"{'at step 30':22}{'healthy':>22}{'zeroed':>22}")
print(" " * 22 + f"{'gradient':>12}{'update':>10}" * 2)
table = {name: [] for name in start if is_matrix(name)}
for weights in (start, zeroed):
    before, after = (train(healthy, steps, start=weights)[0] for steps in (29, 30))
    _, grads = loss_and_gradients(FAST, config, before, healthy(rng))
    for name, row in table.items():
        row += [rms(grads[name]), rms(after[name] - before[name]) / (rms(before[name]) or 1)]

for name, row in table.items():
    print(f"{name:22}" + ("{:12.0e}{:10.1%}" * 2).format(*row))
    assert 0.001 < row[1] < 0.03 and (row[2] == 0) == (".mlp." in name)

# %% [markdown]
# Exactly 0, for ever. With `up` at 0 the input of `down` is 0, so `down` gets no gradient. With
# `down` at 0 nothing passes back to `up`. Each matrix waits for the other to move, and the
# model has been training with no MLPs at all. One number for the whole gradient would never
# have shown it.
#
# In the healthy run every matrix moves by about 1% a step, or somewhat less. As a rule of
# thumb, look into any tensor that is far from the others, or far outside 0.1% to 1%.

# %% [markdown]
# ## Take it with you
#
# - First loss far above $\log V$: the first weights are too large.
# - Cannot overfit one batch: a bug in the data, the loss or the update.
# - Loss too good to be true: the target is in the input. Read what the model writes.
# - Slow and steady: raise the rate. Leaps, and huge activations: lower it.
# - A tensor with no gradient: it is cut off from the loss.
# - Only when all is well is it time for a larger model or a longer run. Change one thing at a
#   time, and keep the seed.
#
# In PyTorch, loop over `model.named_parameters()` after `loss.backward()`, and print each
# `.grad.norm()`. This shows the same for one step of the package's model:
#
#     tinyarith audit "123*45" --op clip --fresh

# %% [markdown]
# ## Exercises
#
# 1. Trained on all the data, `drawn_twice` settles at a loss that you can work out with a
#    pencil. What is it? Why is that number worth knowing for a healthy run too?
# 2. Zero only each MLP's `down`, and leave `up` random. Predict which gradients are 0 at step
#    1, and which at step 2. Is this a fault?
# 3. A colleague's loss sums over the 96 answer tokens where it should take their mean, so every
#    gradient is 96 times too large. Which of our checks notices? What happens to training under
#    AdamW, and what would happen under SGD?
# 4. A run is healthy for 10,000 steps, and then its loss is `nan`. You have a checkpoint from
#    step 9,900. Plan how to find the cause, and say what would tell a bad batch from a slow
#    drift.
#
# When you have tried them, read [the solutions](solutions/19_when_training_goes_wrong.md).
