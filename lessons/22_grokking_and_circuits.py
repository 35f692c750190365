# %% [markdown]
# # Lesson 22: Grokking, and finding a circuit
#
# In lesson 14 a model learned its training set by heart, and its held-out loss got worse. The
# usual advice is to stop there. This lesson goes on training, and sees a model trade its memory
# for a method. Then we find that method in the weights of a transformer, and write it down as
# one line of maths.

# %%
import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## Sums on a clock
#
# The task is **modular addition**: add two numbers from 0 to 40, and keep the remainder after
# dividing by 41. So 30 + 20 is 9, as on a clock with 41 hours. Each number is a single token,
# with no digits to give it away. To the model this is a table of 1,681 meaningless symbols,
# with about 30% of its cells blank. A sum and its mirror are always held out together.
#
# The shipped model `grokking` is a transformer that was trained on this. Training it takes a
# minute or two, so we first watch the same thing happen in a smaller network: one hidden layer
# of ReLU neurons, which reads a and b as two one-hot vectors. Every step uses the whole
# training set.

# %%
from tinyarith.ops.attention import softmax
from tinyarith.optim import adamw

P, model = 41, tinyarith.load("grokking")
training_sums, held_out_sums = model.task.training_side(P * P), model.task.held_out(P * P)
training, held_out = model.encode(training_sums).tokens, model.encode(held_out_sums).tokens
print(len(training), "to train on and", len(held_out), "held out. a, b, =, sum:", training[1])

one_hot = np.eye(P, dtype=np.float32)
x, unseen = (one_hot[lines[:, :2]].reshape(-1, 2 * P) for lines in (training, held_out))


def train(decay, steps=1000):
    """Returns the weights at every tenth step."""
    rng, history = np.random.default_rng(0), []
    up = 0.3 * rng.standard_normal((2 * P, 128), np.float32)
    down = 128**-0.5 * rng.standard_normal((128, P), np.float32)
    moments = [(0 * weight, 0 * weight) for weight in (up, down)]
    for step in range(1, steps + 1):
        h = np.maximum(x @ up, 0)
        dlogits = (softmax(h @ down) - one_hot[training[:, 3]]) / len(x)
        grads = x.T @ (dlogits @ down.T * (h > 0)), h.T @ dlogits
        for weight, grad, (m, v) in zip((up, down), grads, moments):
            adamw.update(weight, grad, m, v, adamw.Settings(step, 0.01, 0.9, 0.98, 1e-8, decay))
        if step % 10 == 0:
            history.append((up.copy(), down.copy()))
    return history


def accuracy(history, x, lines):
    written = [(np.maximum(x @ up, 0) @ down).argmax(-1) for up, down in history]
    return (written == lines[:, 3]).mean(-1)


# %% [markdown]
# We train twice, with no weight decay and with a great deal.
#
# > **Predict.** Both runs will have the training set perfect by step 100. Guessing would get
# > 2.4% of the held-out sums. What will they get at that step? And 900 steps later?

# %%
runs = {decay: train(decay) for decay in (0, 1)}
curves = {d: (accuracy(h, x, training), accuracy(h, unseen, held_out)) for d, h in runs.items()}

for decay, (seen, new) in curves.items():
    for step in (100, 1000):
        scores = f"{seen[step // 10 - 1]:.0%} in training, {new[step // 10 - 1]:.1%} held out"
        print(f"decay {decay}, step {step:4}: {scores}")
    assert seen[9] > 0.99 and new[9] < 0.024
assert curves[0][1][-1] < 0.1 and curves[1][1][-1] > 0.95

# %%
figure, all_axes = panels(2, 10, 3.3)
steps = np.arange(10, 1001, 10)
for axes, (decay, (seen, new)) in zip(all_axes, curves.items()):
    axes.semilogx(steps, 100 * seen, label="training set")
    axes.semilogx(steps, 100 * new, label="held out")
    axes.set(title=f"Weight decay {decay}", xlabel="step", ylabel="right (%)")
all_axes[0].legend()
show(figure, "grokking")

# %% [markdown]
# At step 100 both do worse than guessing. Then, with weight decay, the held-out score climbs to
# nearly 100%, well after there was anything left to get right in training. Generalisation that
# comes so late is called **grokking**.
#
# The usual account is this. Many sets of weights fit the training set, and a memorised table is
# the quickest to find. But decay keeps pulling the weights towards 0, so it favours whichever
# fit gets confident answers from the smallest weights. A memorised table needs more weight for
# every sum that it stores, while one method serves all the sums with the same weights. What
# could the method be?

# %% [markdown]
# ## A guess: angles
#
# Put the number $a$ on a circle, at the angle $\theta a$, where $\theta = 2 \pi k / 41$ for
# some whole number $k$, the **frequency**. Going 41 steps round brings you back, so adding
# angles takes the remainder for free. Now give each possible answer $c$ the logit
#
# $$\cos(\theta (a + b - c))$$
#
# When $c$ is right, $a + b - c$ is 0 or 41. The angle is then a whole number of turns, and its
# cosine is 1. For any other $c$ it is less.
#
# A network could compute this in three steps. The embedding looks up the sine and cosine of
# $x = \theta a$, and of $y = \theta b$. The neurons multiply them in pairs, which adds the
# angles:
#
# $$\cos(x + y) = \cos x \cos y - \sin x \sin y$$
#
# $$\sin(x + y) = \sin x \cos y + \cos x \sin y$$
#
# Last, the head's two weights for answer $c$ are the cosine and sine of $z = \theta c$. So its
# weighted sum is $\cos(x + y) \cos z + \sin(x + y) \sin z$, which is $\cos(x + y - z)$.
#
# > **Predict.** One frequency already gives the right answer the highest logit. Why might a
# > model want several?


# %%
def waves(a, b, frequencies):
    """Shape (sums, P, frequencies): one wave's logit for each possible answer."""
    miss = (a + b)[:, None, None] - np.arange(P)[:, None]
    return np.cos(2 * np.pi * np.array(frequencies) * miss / P)


leads = []
for frequencies in ([1], [1, 5, 12, 17]):
    logits = waves(np.array([30]), np.array([20]), frequencies).mean(-1)[0]
    leads.append(logits.max() - np.sort(logits)[-2])
    print(f"frequencies {frequencies}: answers {logits.argmax()}, by a lead of {leads[-1]:.3f}")
    assert logits.argmax() == 9
assert leads[1] > 20 * leads[0]

# %% [markdown]
# With one wave the neighbours are almost as good, and only huge weights could make the softmax
# sure. Several waves agree at the right answer and cancel elsewhere.

# %% [markdown]
# ## Look for the waves
#
# A wave of frequency $k$ is the list of $\cos(2 \pi k a / 41)$ for $a$ from 0 to 40, which goes
# up and down $k$ times. It may be scaled, and slid sideways. Any list of 41 numbers is a
# constant plus 20 such waves, with frequencies 1 to 20. The **Fourier transform** finds them,
# and we need only know that `np.fft.rfft` does it.
#
# The variances of the 20 waves add up to the variance of the list, so each has a share of it.
# If our guess is right, a neuron's 41 weights for `a` should be a single wave, with a share of
# 100%. In random weights the strongest of the 20 has about 18%.
#
# > **Predict.** Do the waves arrive with the held-out score, or before it?


# %%
def spectrum(table):
    """The variance at each of the frequencies 1 to 20, for each column."""
    return abs(np.fft.rfft(table, axis=0)[1:]) ** 2


def purity(up):
    power = spectrum(up[:P])
    return power.max(0).sum() / power.sum()


purities = {
    decay: np.array([purity(up) for up, _ in history]) for decay, history in runs.items()
}
for step in (10, 50, 100, 150, 300, 1000):
    pure, new = purities[1][step // 10 - 1], curves[1][1][step // 10 - 1]
    print(f"step {step:4}: {pure:.0%} in each neuron's strongest wave, {new:4.0%} held out")
print(f"with no decay, at the end: {purities[0][-1]:.0%}")
assert purities[1][9] > 1.5 * purities[1][0] and purities[1][-1] > 0.8 > 0.6 > purities[0][-1]

# %%
figure, all_axes = panels(2, 10, 3)
neuron = spectrum(runs[1][-1][0][:P])[:3].max(0).argmax()  # a slow wave is easiest to see
for axes, step in zip(all_axes, (50, 1000)):
    axes.plot(runs[1][step // 10 - 1][0][:P, neuron], "o-")
    axes.set(title=f"One neuron at step {step}", xlabel="a", ylabel="its weight for a")
show(figure, "one-neuron")

# %% [markdown]
# Before. By step 100 the strongest waves have doubled their share, while the held-out score has
# not moved. So the sudden rise is the end of a gradual change. The usual reading is that the
# method grows beside the memorised table, and shows in the answers only when decay has cleared
# enough of the table away. That fits the run with no decay, whose waves start to grow too, and
# stay buried. A number that shows such hidden change is called a **progress measure**.

# %% [markdown]
# ## The circuit in a transformer
#
# A **circuit** is a part of a network that carries out a method that we can state. Finding one
# is the business of **mechanistic interpretability**. We have a hypothesis, so let us try it on
# the shipped transformer, which has one block. First we look, at its token embedding.

# %%
table = model.weights["token_embedding"]
power = spectrum(table[:P]).sum(-1) / spectrum(table[:P]).sum()

every = np.arange(1, 21)
key, others = every[power > 1 / 20].tolist(), every[power <= 1 / 20].tolist()
print(f"frequencies {key} hold {power[power > 1 / 20].sum():.0%} of the variance")
assert len(key) == 8

# %%
figure, (left, right) = panels(2, 10, 3.8)
left.bar(every, 100 * power, color=["C0" if k in key else "0.7" for k in every])
left.axhline(5, color="black", linestyle=":")
left.set(xlabel="frequency", ylabel="variance (%)", xticks=every, title="The embedding")
k = every[power.argmax()]
wave = np.fft.rfft(table[:P], axis=0)[k]
plane = np.linalg.qr(np.stack([wave.real, wave.imag], -1))[0]
points = (table[:P] - table[:P].mean(0)) @ plane
right.scatter(*points.T, s=170, color="#dbe9f6")
for a, point in enumerate(points):
    right.text(*point, a, ha="center", va="center", fontsize=8)
right.set(aspect="equal", title=f"Seen in the plane of frequency {k}", xticks=[], yticks=[])
show(figure, "frequencies")

# %% [markdown]
# If all 20 frequencies were equal, each would hold 5% of the variance. Eight hold more, and we
# call them the **key frequencies**.
#
# The right-hand picture shows each number's vector along just two directions: those in which
# the cosine and the sine of frequency 5 are stored. It is a clock face, with the numbers in a
# strange order, since each is five steps round from the last.
#
# But we chose that plane to look like a circle, and a pattern in the weights need not be used.
# As in lesson 15, we must interfere. `keep_frequencies` strips the other waves out of the
# embedding.
#
# > **Predict.** Keep only the eight. Then keep only the other twelve. What control would you
# > want beside those two?

# %%
from tinyarith.lab import circuits


def score_with(frequencies):
    kept = circuits.keep_frequencies(model, range(P), frequencies)
    return circuits.all_right(kept, held_out_sums)


rng = np.random.default_rng(0)
by_chance = [score_with(rng.choice(every, 8, replace=False).tolist()) for _ in range(10)]
print(f"the eight: {score_with(key):.0%}   the other twelve: {score_with(others):.0%}")
print("eight at random:", *(f"{score:.0%}" for score in sorted(by_chance)))
assert score_with(key) > 0.99 and score_with(others) < 0.1 and np.mean(by_chance) < 0.8

# %% [markdown]
# The eight are **sufficient**, since the model works with them alone, and **necessary**, since
# it fails without them. The control shows that not just any eight will do. Random sets do
# fairly well at times, as they hold three of the key ones on average.
#
# Breaking a model is easy, though. A better test of understanding is to *steer* it. Replacing
# an activation in the middle of a forward pass is called **activation patching**. We patch the
# embedding of `a`: the key waves are taken from `a + 7`, and everything else stays.
#
# > **Predict.** What will the model answer? And if we swap the other twelve waves instead?

# %%
a, b, _, truth = held_out.T
moved = {}
for name, frequencies in (("the eight", key), ("the other twelve", others)):
    part = circuits.keep_frequencies(model, range(P), frequencies).weights["token_embedding"]
    forged = table[a] - part[a] + part[(a + 7) % P]
    patched = circuits.patch(model, "token_embedding", 0, forged)
    moved[name] = off = (patched.logits(held_out[:, :3])[:, -1].argmax(-1) - truth) % P
    print(f"{name:17} a + b + 7: {(off == 7).sum():3}   a + b: {(off == 0).sum():3}")
assert (moved["the eight"] == 7).mean() > 0.99 and (
    moved["the other twelve"] == 0
).mean() > 0.99

# %% [markdown]
# We predicted a particular wrong answer, and got it every time. The model reads a number from
# the angles of those eight waves.
#
# That is the way in. For the way out, our guess says that the logits are a weighted sum of
# $\cos(\theta (a + b - c))$. There are 68,921 logits, 41 for each of the 1,681 sums. We look
# for the 20 amounts, one for each frequency, whose weighted sum comes closest to all of them.
# Closest means with the least sum of squared misses, and `np.linalg.lstsq` finds that. This fit
# never sees the embedding.
#
# > **Predict.** Which frequencies will it use?

# %%
a, b = np.divmod(np.arange(P * P), P)
logits = model.logits(np.stack([a, b, np.full_like(a, P)], -1))[:, -1, :P]
logits = (logits - logits.mean(-1, keepdims=True)).ravel()  # the softmax ignores the mean

basis = waves(a, b, every).reshape(-1, 20)
amounts = np.linalg.lstsq(basis, logits)[0]
used = abs(amounts) > 0.1
explained = 1 - (logits - basis[:, used] @ amounts[used]).var() / logits.var()
print("frequency:", *(f"{k:5}" for k in every[used]))
print("amount:   ", *(f"{amount:5.1f}" for amount in amounts[used]))
print(f"They explain {explained:.0%} of the variance of the logits.")
assert every[used].tolist() == key and explained > 0.95

# %% [markdown]
# The very same eight, found a second way. Take those eight waves away from the logits, and only
# 3% of the variance is left. So eight numbers say nearly all that a model of 55,168 parameters
# computes. We have tested how it reads the numbers and what it computes from them. How
# attention and the MLP do the multiplying in between, we have not.

# %% [markdown]
# ## Take it with you
#
# - A flat held-out score can hide steady progress. Measure the method as well as the answers.
# - When many fits are perfect, whatever favours small weights chooses among them.
# - To find a circuit: guess a method, look for it, remove it, keep only it, and steer with it.
# - Say which links you have tested, and which you have not.
#
# Grokking is easiest to see with a small training set and strong decay. In most training the
# two scores rise together. This trains the transformer, and draws its curves:
#
#     tinyarith train --preset grokking

# %% [markdown]
# ## Exercises
#
# 1. At step 100 the small network is *worse* than guessing on held-out sums. Why would
#    memorising do that? Think about what the training set says of row $a$ and answer $c$ when
#    the cell that holds $c$ is held out.
# 2. Our frequencies stop at 20. What is the wave of frequency 36, at whole numbers? And what
#    could frequency 5 alone not tell apart, if the modulus were 40?
# 3. Find a smallest set of key frequencies that keeps 95% of the sums right, by dropping them
#    one at a time. On which sums should you choose it, and on which report it? Is each of the
#    eight necessary?
# 4. Test a link that we left out. Record `blocks.0.gelu` at the `=` for all 1,681 sums, and
#    take the neuron that varies most. If it helps to multiply waves of one frequency, what
#    should its two-dimensional Fourier transform, over $a$ and $b$, look like?
#
# When you have tried them, read [the solutions](solutions/22_grokking_and_circuits.md).
