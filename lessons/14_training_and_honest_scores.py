# %% [markdown]
# # Lesson 14: Training, and honest scores
#
# At last we train a transformer with our own loop. Then comes the harder half of the job, which
# is to find out how good it really is. We shall score one model in four ways, and get four very
# different numbers. The training takes a minute or so.

# %%
import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## The data
#
# The task is two-digit products in the `direct` format of lesson 2. We choose that poor format
# on purpose, since a model that is nearly always right could teach us nothing about scoring.
#
# To keep the run short, the operands go only from 10 to 59, which makes 2,500 problems.
# Dividing them into a training side and a held-out side is called a **split**. We do the
# obvious thing: toss a weighted coin for each problem, and hold out 30%.
#
# In this task each line also has a start token, `^`, and an end token, `$`, with which the
# model says that it has finished.

# %%
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.problems import Problem, Problems

rng = np.random.default_rng(0)
everything = Problems.of(Problem(a, "*", b) for a in range(10, 60) for b in range(10, 60))
everything = everything[rng.permutation(2500)]
coin = rng.random(2500) < 0.3
training, held_out = everything[~coin], everything[coin]
print(len(training), "problems to train on, and", len(held_out), "held out")
assert not set(training) & set(held_out)

recipe = tinyarith.make_recipe(digits="2x2", format="direct")  # for its text and its size
direct, config = recipe.data.format, recipe.model_config


def as_batch(problems):
    """The inputs, targets and loss weights of lesson 5."""
    batch = direct.encode(problems)
    mask = batch.in_loss[:, 1:].astype(np.float32)
    return MicroBatch(batch.tokens[:, :-1], batch.tokens[:, 1:], mask / mask.sum())


example, decode = as_batch(training[:1]), direct.tokenizer.decode
print("reads: ", *decode(example.tokens[0]))
print("target:", *decode(example.targets[0]))
print("counts:", *(example.loss_weights[0] > 0).astype(int))

# %% [markdown]
# ## The loop
#
# The true gradient is a mean over all the training problems, which would be slow to find at
# every step. The mean over a random batch of 64, also called a **mini-batch**, is a noisy
# estimate of it, and many noisy steps beat a few exact ones. Drawing as many problems as the
# training set holds is one **epoch**.
#
# So a step is: draw a batch, run forward and backward (lesson 12), clip, and update with AdamW
# at the scheduled rate (lesson 13). `FAST` is a table of the ops that you know, with some
# rewritten for speed.
#
# > **Predict.** We shall also watch the loss on held-out problems, without ever learning from
# > them. Sketch the two curves. Will they stay together?

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.model import transformer
from tinyarith.model.weights import initial_weights, is_matrix
from tinyarith.optim import adamw, clipping, schedule
from tinyarith.training.step import loss_and_gradients

STEPS = 2500
w = initial_weights(config, rng)
m, v = ({name: np.zeros_like(x) for name, x in w.items()} for _ in range(2))


def loss_on(problems):
    batch = as_batch(problems)
    logits, _ = transformer.forward(FAST, config, w, batch.tokens)
    return float(FAST.cross_entropy.forward(logits, batch.targets, batch.loss_weights)[0].loss)


curve = [(0, loss_on(training[:500]), loss_on(held_out[:500]))]
for step in range(1, STEPS + 1):
    batch = training[rng.integers(len(training), size=64)]
    _, grads = loss_and_gradients(FAST, config, w, as_batch(batch))
    grads, _ = clipping.clip(grads, 1.0)
    rate = schedule.learning_rate(step, 4e-3, 2e-5, 100, STEPS)
    for name in w:
        settings = adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0.5 * is_matrix(name))
        adamw.update(w[name], grads[name], m[name], v[name], settings)

    if step % 100 == 0:
        curve.append((step, loss_on(training[:500]), loss_on(held_out[:500])))
    if step % 500 == 0:
        print("step {:4}: loss {:.2f} in training, {:.2f} held out".format(*curve[-1]))

print(f"that was {STEPS * 64 / len(training):.0f} epochs")
assert curve[-1][1] < curve[0][1] / 5 and curve[-1][2] > 2 * curve[-1][1]

# %%
figure, axes = panels()
steps, on_training, on_held_out = zip(*curve)
axes.plot(steps, on_training, label="training problems")
axes.plot(steps, on_held_out, label="held-out problems")
axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
axes.legend()
show(figure, "loss")

# %% [markdown]
# At first they fall together, while the model learns things that are true of all products. Then
# they part. In some 90 epochs, the model learns the training problems by heart. This is
# **overfitting**. The held-out loss even climbs, as the model grows sure of answers that are
# wrong.

# %% [markdown]
# ## Score 1: the training problems
#
# To score by exact match, we give the model only the prompt and let it write. (The loss had
# teacher forcing. Here nobody puts it back on track.)

# %%
from tinyarith.model.decoding import decode as write


def is_right(problems):
    lines = direct.encode(problems).tokens
    prompts, answers = lines[:, :7], lines[:, 7:]  # ^47*36= and 1692$
    return (write(FAST, config, w, prompts, steps=5).tokens == answers).all(-1)


def report(name, right):
    print(f"{name}: {right.sum()} of {right.size}, or {right.mean():.1%}")
    return right.mean()


on_training = report("exact match on training problems", is_right(training))
assert on_training > 0.8

# %% [markdown]
# That is a handsome score, and it says nothing about multiplying. A table of the training
# problems would do as well.

# %% [markdown]
# ## Score 2: tokens
#
# So we turn to the held-out problems. A popular score is **token accuracy**: with teacher
# forcing, the fraction of next tokens that the model gets right. It comes almost free with the
# loss.
#
# > **Predict.** Each answer has five tokens, counting the end token. If token accuracy is 80%,
# > is exact match about 80% too?

# %%
batch = as_batch(held_out)
logits, _ = transformer.forward(FAST, config, w, batch.tokens)
token_right = (logits.argmax(-1) == batch.targets)[:, -5:]

by_token = report("held-out tokens", token_right)
print("thousands, hundreds, tens, units, end:", token_right.mean(0))
assert token_right[:, -1].mean() > 0.99

# %% [markdown]
# ## Score 3: whole answers
#
# Most of those tokens were easy, and the end token was a gift. But one wrong digit is a wrong
# answer.

# %%
right = is_right(held_out)
on_held_out = report("exact match on held-out problems", right)
assert by_token > on_held_out + 0.15 and on_training > on_held_out + 0.15

# %% [markdown]
# That is far lower. It is exact match, on problems that the model never saw, so surely this is
# the honest number?

# %% [markdown]
# ## Score 4: the mirror leak
#
# Suppose that 47 x 36 is held out. Its **mirror**, 36 x 47, had a coin toss of its own. If that
# one was trained on, the model can get ours right by remembering the answer and knowing that
# order does not matter, with no multiplying at all. When held-out answers can be had from the
# training side by a short cut like this, the split has a **leak**.
#
# > **Predict.** What fraction of our held-out problems have a mirror on the training side? Will
# > the model do better on those?

# %%
trained_on = set(training)
leaked = np.array([mirror in trained_on for mirror in held_out.mirrors()])

fraction_leaked = report("held-out problems whose mirror was trained on", leaked)
with_mirror = report("exact match on those", right[leaked])
without = report("exact match on the rest", right[~leaked])
assert 0.6 < fraction_leaked < 0.8 and with_mirror > without + 0.1

# %% [markdown]
# Each mirror had a 70% chance of going to training, and about two thirds did. The model does
# much better on those problems. So our fourth score leaves them out. Here are all four.

# %%
figure, axes = panels(1, 8, 3)
scores = {
    "training problems": on_training,
    "held-out tokens": by_token,
    "held-out problems": on_held_out,
    "held out, with its mirror held out too": without,
}
bars = axes.barh(list(scores), [100 * score for score in scores.values()])
axes.bar_label(bars, fmt="%.1f%%", padding=3)
axes.invert_yaxis()
axes.set(xlim=(0, 115), xlabel="right (%)", title="One model, four scores")
show(figure, "four-scores")

# %% [markdown]
# Only the last bar tells us how well it multiplies numbers that it has never seen together.
#
# The cure is to toss one coin for each *pair*, so that a problem and its mirror always land on
# the same side. The package's default split, `mirror`, does that. Its "coin" is a **hash**, a
# fixed scrambling of the smaller and the larger operand, so the split is the same on every
# machine and in every run. It also has a split like ours, called `ordered`, to show the leak.
# Here are both, on all 8,100 two-digit products.

# %%
for split, expected in (("ordered", 0.7), ("mirror", 0)):
    task = tinyarith.make_recipe(digits="2x2", split=split, held_out_share=0.3).data
    trained_on = set(task.training_side(8100))
    leaked = np.array([mirror in trained_on for mirror in task.held_out(8100).mirrors()])
    assert np.isclose(report(f"leaked under {split}", leaked), expected, rtol=0.1)

# %% [markdown]
# No split is beyond suspicion: 47 x 36 is still only 47 away from 47 x 35. For any score, ask
# what is the laziest way in which it could have been earned.

# %% [markdown]
# ## How sure is a score?
#
# One last trap. A score is measured on a sample of problems, and another sample would give
# another.
#
# > **Predict.** We score this same model on 100 held-out problems, drawn at random, again and
# > again. How far will the scores typically be from the true one?

# %%
for n in (100, 400, 1600):
    samples = rng.choice(right, size=(2000, n)).mean(-1)
    formula = np.sqrt(on_held_out * (1 - on_held_out) / n)
    print(f"{n:4} problems: off by {samples.std():.1%}, and the formula says {formula:.1%}")
    assert np.isclose(samples.std(), formula, rtol=0.1)

# %% [markdown]
# By about four points. Here is where the formula comes from. With a true score of $p$, one
# problem scores 1 with chance $p$, and otherwise 0. So its variance is
# $p (1 - p)^2 + (1 - p) p^2$, which is $p (1 - p)$. Variances add, as in lesson 7, so the sum
# of $n$ is off by about $\sqrt{n p (1 - p)}$. Divide by $n$, and the score is off by
# $\sqrt{p (1 - p) / n}$. This is its **standard error**.
#
# It takes four times the problems to halve the error. That is why the package prints counts
# beside its scores.
#
# Training has luck of its own, set by the **seed** of its random numbers. So compare over
# several seeds.
#
# And if you try many hyperparameters and keep the best, you have fitted the held-out problems a
# little too. So careful work divides them in two. The **validation set** is for watching a run
# and for making choices, such as when to stop. The test set is looked at only once, at the end,
# for the score that you report. This lesson made one set serve for both.

# %% [markdown]
# ## Take it with you
#
# - A step is batch, forward, backward, clip, update.
# - Score whole answers, written unaided, on held-out problems, and give the counts.
# - Held out is not enough. Look for near copies on the training side.
#
# In PyTorch the step reads `optimizer.zero_grad()`, `loss.backward()`, `clip_grad_norm_(...)`,
# `optimizer.step()`.
#
# The package's step is `train_step`, in `tinyarith/training/step.py`. It has one thing more
# than ours: it cuts a large batch into **micro-batches** and adds up their gradients, which is
# called **gradient accumulation**. The loop round it is in `tinyarith/training/loop.py`, and
# now and then saves the weights to a file, a **checkpoint**. Here they are with a scratchpad
# and the mirror split, and then an audit of the clipping:
#
#     tinyarith train --task multiply --digits 2x2 --format partials --max-steps 1000
#     tinyarith audit "123*45" --op clip --fresh

# %% [markdown]
# ## Exercises
#
# 1. Build a cheat that cannot multiply: it looks a problem up in the training set, then tries
#    the mirror, and otherwise gives up. What does it score on our held-out problems? Find one
#    more way to look up a product, which even the `mirror` split does not stop, and measure it.
# 2. Twenty recipes are all truly right 50% of the time. You score each on 100 validation
#    problems, and report the best. What do you expect to report? What will that recipe score on
#    the test set? Simulate it.
# 3. Stopping where the held-out loss is lowest is called **early stopping**. Find that step in
#    `curve`. Must exact match be best there too? Invent two sets of predictions, of which one
#    has both more right answers and a higher loss.
#
# Try them before you open [the solutions](solutions/14_training_and_honest_scores.md).
