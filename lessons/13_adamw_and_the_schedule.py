# %% [markdown]
# # Lesson 13: AdamW and the schedule
#
# We can find the gradient of every weight. What remains is to decide how far to move each one,
# which is the job of the **optimiser**. Plain gradient descent has served for our toys. When
# each step takes its gradient from a fresh random batch, as in lesson 5, it is called
# **stochastic gradient descent**, or **SGD**. Here we see where it fails, and mend it one fault
# at a time.

# %%
import numpy as np

from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## One rate does not fit all
#
# Take a model with two weights, $a$ and $b$, and a loss that is 100 times as sensitive to the
# second. It is a narrow valley, with its lowest point at (0, 0).
#
# $$L = \frac{a^2 + 100 b^2}{2} \qquad da = a \qquad db = 100 b$$
#
# A step of gradient descent multiplies $a$ by $1 - \text{rate}$, and $b$ by
# $1 - 100 \cdot \text{rate}$.
#
# > **Predict.** Start at (1, 1). What happens to $b$ with a rate of 0.03? With a rate of 0.018,
# > where is $a$ after 30 steps?


# %%
def gradient(w):
    return w * np.array([1, 100])


def descend(rate, steps=30):
    path = [np.array([1.0, 1.0])]
    for _ in range(steps):
        path.append(path[-1] - rate * gradient(path[-1]))
    return np.array(path)


print("rate 0.03,  b goes:", descend(0.03)[:6, 1])
print("rate 0.018, ends at", descend(0.018)[-1])
assert abs(descend(0.03)[-1, 1]) > 1e6 and descend(0.018)[-1, 0] > 0.5

# %% [markdown]
# With the larger rate, $b$ overshoots further each time and flies away. With a rate that is
# safe for $b$, $a$ is not even halfway home. A real model is like this in thousands of
# directions: the embedding of a rare token and the gain of a layer norm get gradients of quite
# different sizes.

# %% [markdown]
# ## Two moving averages
#
# The cure is to measure each weight's gradient against *its own usual size*. For that we need a
# memory that is cheap to keep. An **exponential moving average** keeps a fraction $\beta$ of
# what it held, and takes the rest from the newest gradient $g$:
#
# $$m \leftarrow \beta \, m + (1 - \beta) \, g$$
#
# With $\beta = 0.9$ it remembers roughly the last 10 steps. It starts at 0.
#
# > **Predict.** The gradient is 5 at every step. What is $m$ after one step, and after two?

# %%
m = 0.0
for step in (1, 2, 3):
    m = 0.9 * m + 0.1 * 5
    print(f"step {step}: m = {m:.3f}, corrected {m / (1 - 0.9**step):.3f}")
    assert np.isclose(m / (1 - 0.9**step), 5)

# %% [markdown]
# It is 0.5 and then 0.95, far too low, because most of $m$ is still the 0 that it began with.
# After $t$ steps that 0 still counts for $\beta^t$ of the average, and real gradients for the
# other $1 - \beta^t$. So dividing by $1 - \beta^t$ puts it right. This is **bias correction**.
# ("Bias" here is the statistician's word for an error that always leans one way.)
#
# **Adam** keeps two such averages for every weight, called its first and second **moments**.
#
# - The mean gradient, $m$, says which way to go. Each batch gives a slightly different
#   gradient, and in the mean that noise cancels, as does any zigzag. This is called
#   **momentum**.
# - The mean *squared* gradient, $v$, says how large the gradient usually is, whatever its sign.
#   It has a longer memory, $\beta_2 = 0.98$ against $\beta_1 = 0.9$.
#
# Correct both, and divide the first by the square root of the second. A tiny $\epsilon$ guards
# against dividing by 0:
#
# $$
# \hat{m} = \frac{m}{1 - \beta_1^t} \qquad \hat{v} = \frac{v}{1 - \beta_2^t} \qquad
# w \leftarrow w - \text{rate} \cdot \frac{\hat{m}}{\sqrt{\hat{v}} + \epsilon}
# $$
#
# > **Predict.** At the first step, $\hat{m}$ is $g$ and $\hat{v}$ is $g^2$. Our gradients are 1
# > and 100. With a rate of 0.1, how far does each weight move?


# %%
def adam(w, gradient, rates, decay=0.0):
    m, v, path = 0.0, 0.0, [w]
    for t, rate in enumerate(rates, 1):
        g = gradient(w)
        m = 0.9 * m + 0.1 * g
        v = 0.98 * v + 0.02 * g * g
        m_hat, v_hat = m / (1 - 0.9**t), v / (1 - 0.98**t)
        direction = m_hat / (np.sqrt(v_hat) + 1e-8)
        w = w - rate * (direction + decay * w)  # decay is 0 until the next part
        path.append(w)
    return np.array(path)


path = adam(np.array([1.0, 1.0]), gradient, [0.1] * 30)
print("after one step:", path[1], " after ten:", path[10])
assert np.allclose(path[1], [0.9, 0.9]) and abs(path[10]).max() < 0.1

# %% [markdown]
# Both move by 0.1. The size of the gradient has cancelled, and the rate now means something
# plain: about how far a weight moves in a step, when its gradients agree with each other.

# %%
figure, axes = panels(1, 7, 3.8)
a, b = np.meshgrid(np.linspace(-0.5, 1.2, 100), np.linspace(-1.1, 1.1, 100))
axes.contour(a, b, (a * a + 100 * b * b) / 2, [0.05, 0.3, 2, 8, 20, 40], colors="lightgrey")
axes.plot(*descend(0.018).T, ".-", label="gradient descent")
axes.plot(*path.T, ".-", label="Adam")
axes.plot(0, 0, "k*", markersize=12, label="lowest point")
axes.set(xlabel="a", ylabel="b", title="30 steps from (1, 1)")
axes.legend(loc="upper left")
show(figure, "valley")

# %% [markdown]
# The picture shows momentum's price, too: Adam rolls past the bottom, and has to come back.

# %% [markdown]
# ## The W: weight decay
#
# A model can use large, finely balanced weights to memorise its examples. To discourage that,
# we shrink every weight a little at each step, so that only those which the gradient keeps
# renewing stay large. This is **weight decay**, one kind of **regularisation**: anything that
# is meant to make a model generalise, and not just fit.
#
# The old way was to add $\text{decay} \cdot w$ to the gradient, which is called L2
# regularisation. **AdamW** takes it off the weight directly, outside the two moments, as our
# `adam` does.
#
# > **Predict.** Two weights, 1 and 10, get no gradient from the loss. With a rate of 0.1 and a
# > decay of 0.02, each should lose 0.2% in a step. What do they lose if the decay goes through
# > Adam as a gradient?

# %%
w = np.array([1.0, 10.0])
outside = adam(w, lambda w: 0 * w, [0.1], decay=0.02)[-1]
inside = adam(w, lambda w: 0.02 * w, [0.1])[-1]
print("outside the moments:", outside, " through them:", inside)
assert np.allclose(outside, w * 0.998) and np.allclose(inside, w - 0.1)

# %% [markdown]
# Each loses a whole step of 0.1. Adam cancels the size of whatever goes through it, so the 0.02
# had no say. By default the package decays only the matrices of the linear layers.

# %% [markdown]
# ## Clipping
#
# Now and then a batch gives a huge gradient, which would swamp both moments for many steps. So
# before Adam sees them, we treat all the gradients as one long vector and find its length, or
# **norm**: the square root of the sum of the squares. If that is above a limit, we scale
# everything down to the limit. This is **gradient clipping**.
#
# > **Predict.** Two weights have gradients 3 and 4, and the limit is 1. What comes out? And for
# > 0.3 and 0.4?


# %%
def clip(grads, limit):
    norm = np.sqrt(sum((g * g).sum() for g in grads.values()))
    return {name: g * limit / max(norm, limit) for name, g in grads.items()}


large = {"a": np.array([3.0]), "b": np.array([4.0])}
small = {"a": np.array([0.3]), "b": np.array([0.4])}
print(clip(large, 1), clip(small, 1), sep="\n")
assert np.allclose([*clip(large, 1).values()], [[0.6], [0.8]])
assert np.allclose([*clip(small, 1).values()], [[0.3], [0.4]])

# %% [markdown]
# One factor serves all, so the direction is kept, and a small gradient is left alone.

# %% [markdown]
# ## The schedule
#
# The best rate changes during a run, and a plan for it is a **learning-rate schedule**. At the
# start, $v$ rests on only a few batches, and every weight takes a full step even if its
# gradient is mere noise. So we raise the rate gradually from 0, which is called **warmup**.
#
# At the end there is another trouble. Noise keeps the weights jittering round the bottom,
# further for a larger rate. So we bring the rate down to a low floor, along half a cosine wave,
# which goes smoothly from 1 to -1. This is **cosine decay**. Here "progress" runs from 0 at the
# end of the warmup to 1 at the last step:
#
# $$
# \text{rate} = \text{floor} + (\text{peak} - \text{floor}) \cdot \frac{1 + \cos(\pi \cdot
# \text{progress})}{2}
# $$
#
# > **Predict.** We put 200 weights in a simple bowl, with $L = w^2 / 2$ for each, and add noise
# > to their gradients. Which ends with the lowest loss: a steady large rate, a steady small
# > one, or the schedule?


# %%
def rate_at(step, peak, floor, warmup, last):
    if step <= warmup:
        return peak * step / warmup
    progress = (step - warmup) / (last - warmup)
    return floor + (peak - floor) * (1 + np.cos(np.pi * progress)) / 2


rng = np.random.default_rng(0)
plans = {
    "steady 0.3": [0.3] * 400,
    "steady 0.01": [0.01] * 400,
    "schedule": [rate_at(step, 0.3, 0.0015, 40, 400) for step in range(1, 401)],
}
losses = {}
for name, rates in plans.items():
    path = adam(np.linspace(-5, 5, 200), lambda w: w + rng.normal(size=200), rates)
    losses[name] = (path**2 / 2).mean(-1)
    print(f"{name:12} ends at {losses[name][-1]:.4f}")
assert losses["schedule"][-1] < min(losses["steady 0.3"][-1], losses["steady 0.01"][-1]) / 3

# %%
figure, (left, right) = panels(2, 9, 3.3)
for name, rates in plans.items():
    left.plot(rates, label=name)
    right.semilogy(losses[name])
left.set(xlabel="step", ylabel="learning rate")
right.set(xlabel="step", ylabel="loss")
left.legend()
show(figure, "schedule")

# %% [markdown]
# The large rate arrives early and never settles. The small one never arrives. The schedule
# arrives, and then settles. So do not judge a run by its middle: much of the accuracy comes in
# the last steps.

# %% [markdown]
# ## The package's three functions
#
# They are in `tinyarith/optim/`. `adamw.update` does one step, and changes the weight and
# the two moments, `m` and `v`, in place.

# %%
from tinyarith.optim import adamw, clipping, schedule

w, m, v = np.array([1.0, -2.0]), np.zeros(2), np.zeros(2)
ours = adam(w.copy(), gradient, plans["schedule"][:60], decay=0.02)[-1]
for step in range(1, 61):
    rate = schedule.learning_rate(step, 0.3, 0.0015, 40, 400)
    adamw.update(w, gradient(w), m, v, adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0.02))
assert np.allclose(w, ours)

clipped, norm = clipping.clip(large, 1.0)
assert norm == 5 and all(np.allclose(clipped[name], clip(large, 1)[name]) for name in large)
print("The package agrees on AdamW, the schedule and clipping.")

# %% [markdown]
# ## One step further: Muon
#
# `tinyarith train` moves the matrices inside the blocks by a newer rule, **Muon**, and leaves
# the other weights to AdamW. Adam evens out the *numbers* of a gradient. Muon evens out its
# *directions*.
#
# Any matrix is a sum of simple parts, each of which reads one direction of the input and writes
# one direction of the output. The strengths of those parts are its **singular values**, and
# `np.linalg.svd` finds them. Take a linear layer whose eight inputs mostly rise and fall
# together, as a model's do, and train it to copy another layer.
#
# > **Predict.** Are the eight singular values of its gradient about equal? What are they once
# > Adam's first step has turned every number into 1 or -1?

# %%
rng = np.random.default_rng(0)
x = rng.normal(size=(500, 8)) + 3 * rng.normal(size=(500, 1))
wanted = x @ rng.normal(size=(8, 8))


def layer_gradient(w):
    return x.T @ (x @ w - wanted) / len(x)


def strengths(matrix):
    values = np.linalg.svd(matrix, compute_uv=False)
    return (values / values[0]).round(3)  # as fractions of the largest


g = layer_gradient(np.zeros((8, 8)))
print("gradient:", strengths(g), "\nAdam:    ", strengths(np.sign(g)))
assert strengths(g)[1] < 0.05 and strengths(np.sign(g))[-1] == 0

# %% [markdown]
# One direction drowns the rest, and Adam does not mend that: it is the narrow valley again.
# Muon keeps the directions and makes them about equally strong. `svd` could do so, but is slow.
# Instead, scale the matrix so that no singular value is above 1, and use this fact: if `g` has
# a singular value $s$, then `g @ g.T @ g` has $s^3$ in the same direction. So a few matrix
# products put every $s$ through a polynomial of our choice:
#
# $$s \leftarrow 3.4445 \, s - 4.775 \, s^3 + 2.0315 \, s^5$$
#
# This one, from Jordan et al. (2024), more than triples a small $s$, and keeps a large one
# near 1. Repeating it is called **Newton-Schulz iteration**.
#
# > **Predict.** About how many rounds does $s = 0.01$ need to pass 0.5?


# %%
def orthogonalize(g, rounds=5):
    g = g / (np.sqrt((g * g).sum()) + 1e-7)
    for _ in range(rounds):
        gram = g @ g.T
        g = 3.4445 * g + (-4.775 * gram + 2.0315 * gram @ gram) @ g
    return g


for rounds in range(6):
    values = np.linalg.svd(orthogonalize(g, rounds), compute_uv=False)
    print(f"after {rounds}:", values.round(3))
assert strengths(orthogonalize(g))[5] > 0.5

# %% [markdown]
# Four. The values never settle at exactly 1, and need not. Muon does this to the momentum,
# with the newest gradient mixed in once more. It then scales the result to about the size of a
# step of Adam's. There is no $v$, and so half as much to store.


# %%
def muon(w, gradient, rates):
    m = 0.0
    for rate in rates:
        g = gradient(w)
        m = 0.9 * m + 0.1 * g
        w = w - rate * orthogonalize(0.9 * m + 0.1 * g) * 0.2 * max(w.shape) ** 0.5
    return w


def layer_loss(w):
    return ((x @ w - wanted) ** 2).mean() / 2


zeros, ends = np.zeros((8, 8)), {}
for peak in (0.3, 1, 3, 10):
    rates = [rate_at(step, peak, 0, 3, 30) for step in range(1, 31)]
    by_adam = adam(zeros, layer_gradient, rates)[-1]
    by_muon = muon(zeros, layer_gradient, rates)
    ends[peak] = layer_loss(by_adam), layer_loss(by_muon)
    print(f"peak rate {peak:3}: Adam ends at {ends[peak][0]:.4f}, Muon at {ends[peak][1]:.4f}")
best_adam, best_muon = np.min([*ends.values()], axis=0)
assert best_muon < best_adam / 5 and ends[0.3][0] < ends[0.3][1]

# %% [markdown]
# To be fair to two optimisers, give each the same choice of rates and compare their best: at
# the smallest rate alone, Adam would have won. A toy proves little, but
# [the real model](../docs/performance.md) also needs far fewer steps with Muon.

# %%
from tinyarith.optim.muon import update

w, m = zeros.copy(), zeros.copy()
for step in range(1, 6):
    update(w, layer_gradient(w), m, adamw.Settings(step, 0.3, 0.9, 0.98, 1e-8, 0.0))
assert np.allclose(w, muon(zeros, layer_gradient, [0.3] * 5))
print("The package agrees on Muon.")

# %% [markdown]
# ## Take it with you
#
# - Adam moves each weight by its mean gradient, measured against that gradient's usual size.
# - AdamW keeps the decay out of the moments.
# - Clip the whole gradient with one factor. Warm the rate up, and then bring it down.
# - Muon gives every direction of a matrix about the same step.
#
# In PyTorch: `torch.optim.AdamW`, `torch.nn.utils.clip_grad_norm_`, and
# `torch.optim.lr_scheduler.LambdaLR` round a function like `rate_at`.
#
#     tinyarith audit "123*45" --op adamw --fresh

# %% [markdown]
# ## Exercises
#
# 1. Leave out both bias corrections. With a steady gradient, is the first step too small or too
#    large, and by how much? At which step is the error worst? Work it out for our
#    $\beta_2 = 0.98$, and for PyTorch's default of 0.999.
# 2. Multiply the loss by 1,000. What happens to the path of SGD, and to that of Adam? If Adam
#    ignores the size of the gradient, what is clipping for?
# 3. Adam crossed our valley easily, but that valley lay along an axis. Turn it by 45 degrees,
#    so that the steep direction is a mix of $a$ and $b$, and turn the starting point with it.
#    Predict what changes for gradient descent and for Adam, and then try it.
#
# Try them before you open [the solutions](solutions/13_adamw_and_the_schedule.md). Then write
# AdamW, clipping and the schedule yourself, and have them marked:
#
#     tinyarith practice check my-ops adamw
#     tinyarith practice check my-ops clipping
#     tinyarith practice check my-ops schedule
