# %% [markdown]
# # Lesson 10: Attention, backward
#
# This gradient has a fearsome reputation, which it does not deserve. Attention is two matrix
# products with a softmax between them, and we did matrix products in lesson 4. The softmax is
# the only new piece.

# %%
import numpy as np

from tinyarith.lesson import begin, check_gradient, heatmap, panels, show

begin()

# %% [markdown]
# ## The plan
#
# Here is one head's forward pass, in three lines. We shall undo them from the last to the
# first.
#
#     1.  scores = q @ k.T / sqrt(D)
#     2.  probs  = softmax(causal(scores))
#     3.  y      = probs @ v

# %% [markdown]
# ## Line 3: the mix
#
# Start with one position, and values that are single numbers. The attention weights are (0.5,
# 0.25, 0.25) and the values are (2, 8, 4), so $y = 1 + 2 + 1 = 4$. Say that we are handed
# $dy = 1$: the loss rises when $y$ does.
#
# > **Predict.** What is the slope of the loss along each value? And along each attention
# > weight, if it could be nudged alone?

# %%
p, v, dy = np.array([0.5, 0.25, 0.25]), np.array([2.0, 8.0, 4.0]), 1.0

dv, dp = p * dy, v * dy
print("dv =", dv, "  dp =", dp)
check_gradient("dv", dv, lambda: p @ v * dy, v)
check_gradient("dp", dp, lambda: p @ v * dy, p)

# %% [markdown]
# A value gets gradient as far as it was attended to, and an attention weight gets gradient
# according to what its value would bring.
#
# For whole arrays, `y = probs @ v` is lesson 4's `Y = X @ W`, with `probs` as `X` and `v` as
# `W`. It makes no difference that `v` is not a weight:
#
# $$\text{dprobs} = dy \, v^\top \qquad dv = \text{probs}^\top dy$$

# %% [markdown]
# ## Line 2: the softmax
#
# Attention weights cannot be nudged alone. Raising one score raises its own $p$, and takes that
# much from all the others.
#
# > **Predict.** Our mix is 4, of the values (2, 8, 4). Raise the *third* score a little. Does
# > the mix go up or down? What about the first score, and the second?

# %%
from tinyarith.lesson import measured_gradient


def softmax(z):  # from lesson 5
    raised = np.exp(z - z.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


s = np.log(p)  # scores that give our attention weights
assert np.allclose(softmax(s), p)

measured = measured_gradient(lambda: softmax(s) @ v, s)
print("slope along each score:", measured)
assert np.allclose(measured, [-1, 1, 0])

# %% [markdown]
# The third does nothing: more of a 4 does not change a mean of 4. The first lowers the mix and
# the second raises it. What counts is how a value *compares with the present mean*. Let us see
# that come out of the algebra.
#
# Call the scores $s$, and write $p_j = e^{s_j} / S$, where $S = \sum_j e^{s_j}$. A score $s_i$
# is used in two ways.
#
# 1. It is on top of its own fraction, $p_i$. The slope of $e^{s_i} / S$, with $S$ held still,
#    is $e^{s_i} / S = p_i$. So this use contributes $dp_i \, p_i$.
# 2. It is in $S$, with slope $e^{s_i}$, and $S$ is underneath *every* $p_j$. The slope of $p_j$
#    along $S$ is $-e^{s_j} / S^2 = -p_j / S$. Multiplied, these two give $-p_i \, p_j$. So this
#    use contributes $-dp_j \, p_i \, p_j$ for each $j$.
#
# Add them all up, and take out the common factor $p_i$:
#
# $$ds_i = p_i \left(dp_i - \sum_j p_j \, dp_j\right)$$
#
# The sum is the mean of $dp$, weighted by $p$. So the formula reads: *my attention weight,
# times how far my gradient is above the mean*. By hand, (2, 8, 4) less the mean of 4 is (-2, 4,
# 0), and times (0.5, 0.25, 0.25) that is (-1, 1, 0).
#
# Textbooks give the same result as the softmax's Jacobian: $-p_i \, p_j$ in every entry, plus
# $p_i$ on the diagonal. For $T$ scores that matrix has $T^2$ entries, and our formula never
# builds it.


# %%
def softmax_backward(dp, p):
    return p * (dp - (p * dp).sum(-1, keepdims=True))


print("ds =", softmax_backward(dp, p))
assert np.allclose(softmax_backward(dp, p), measured)
assert np.allclose(dp @ (np.diag(p) - np.outer(p, p)), measured)  # by way of the Jacobian

# %% [markdown]
# Two things follow from this formula.
#
# > **Predict.** What gradient reaches a score that was masked, so that its attention weight is
# > 0? And what reaches each score when one attention weight is nearly 1?

# %%
masked = softmax_backward(dp, softmax(np.array([1.0, 0.0, -np.inf])))
sure = softmax_backward(dp, softmax(np.array([12.0, 0.0, 0.0])))
print("third score masked:", masked)
print("sure of the first: ", *(f"{slope:.5f}" for slope in sure))
assert masked[2] == 0 and masked[:2].all() and abs(sure).max() < 1e-4

# %% [markdown]
# A masked score gets exactly 0, so the causal mask needs no backward code at all.
#
# A softmax that is sure passes almost nothing either. Say that $p$ is nearly (1, 0, 0), and
# look at the two factors of $ds_i$. For the second and third scores, the factor $p_i$ is nearly
# 0. For the first, the bracket is nearly 0: the weighted mean is about
# $1 \cdot 2 + 0 \cdot 8 + 0 \cdot 4 = 2$, and $dp_1$ is that same 2.
#
# Such a softmax is **saturated**, and can hardly learn that it is looking in the wrong place.
# That is why lesson 9 divided by $\sqrt{D}$.

# %% [markdown]
# ## Line 1: the scores
#
# The score $s_{ij}$ is the dot product of query $q_i$ and key $k_j$, divided by $\sqrt{D}$. Its
# slope along the query is the key over $\sqrt{D}$, and the other way about. Query $i$ is used
# all along row $i$ of the scores, and key $j$ all down column $j$. Add up the uses:
#
# $$
# dq_i = \sum_j \frac{ds_{ij} \, k_j}{\sqrt{D}} \qquad dk_j = \sum_i \frac{ds_{ij} \,
# q_i}{\sqrt{D}}
# $$
#
# The first is `dscores @ k`. The second runs down columns, so it is `dscores.T @ q`. A step
# downhill therefore moves a query towards the keys whose values would have helped, and moves
# those keys towards the query.

# %% [markdown]
# ## All together
#
# We check on 5 positions with $D = 3$, so that a missing transpose cannot hide.


# %%
def forward(q, k, v):
    T, D = q.shape
    scores = q @ k.T / np.sqrt(D)
    probs = softmax(np.where(np.arange(T)[:, None] >= np.arange(T), scores, -np.inf))
    return probs @ v, probs


def backward(dy, q, k, v, probs):
    T, D = q.shape
    dprobs, dv = dy @ v.T, probs.T @ dy  # line 3
    dscores = softmax_backward(dprobs, probs)  # line 2
    dq, dk = dscores @ k / np.sqrt(D), dscores.T @ q / np.sqrt(D)  # line 1
    return dq, dk, dv


rng = np.random.default_rng(0)
q, k, v, dy = rng.normal(size=(4, 5, 3))
y, probs = forward(q, k, v)
dq, dk, dv = backward(dy, q, k, v, probs)

for name, derived, array in (("dq", dq, q), ("dk", dk, k), ("dv", dv, v)):
    check_gradient(name, derived, lambda: (forward(q, k, v)[0] * dy).sum(), array)

# %% [markdown]
# > **Predict.** One row of `dq` is zero, whatever the inputs are. Which, and why?

# %%
print(dq)
assert np.allclose(dq[0], 0) and dq[1:].all()

# %% [markdown]
# The first position can look only at itself, so its query makes no difference.

# %%
figure, all_axes = panels(3, 10.5, 3.3)
dprobs = dy @ v.T
stages = {"probs": probs, "dprobs": dprobs, "dscores": softmax_backward(dprobs, probs)}
for axes, (title, values) in zip(all_axes, stages.items()):
    heatmap(axes, values, "01234", "01234", numbers=True)
    axes.set(title=title, xlabel="key", ylabel="query")
show(figure, "through-the-softmax")

# %% [markdown]
# In the picture, `dprobs` is full, even in the future. The softmax clears the future away. And
# since a row of attention weights sums to 1, the gradients of its scores sum to 0.

# %% [markdown]
# ## The package's op
#
# Heads do not mix, so each runs this backward pass on its own columns. The three gradients come
# back side by side, just as `q`, `k` and `v` came in.
#
# To do all heads at once, use the shapes of lesson 9. Splitting and merging only move numbers
# about, so the backward pass of each is the other: *split* `dy` into (B, H, T, D), run our
# three lines with `swapaxes(2, 3)` for every `.T`, and *merge* `dq`, `dk` and `dv`. A query
# that `first` skipped had no effect, so its gradient is 0.

# %%
from tinyarith.ops import attention

their_y, saved = attention.forward(np.hstack([q, k, v])[None], heads=1, slopes=None, first=0)
assert np.allclose(their_y[0], y)
assert np.allclose(attention.backward(dy[None], saved)[0], np.hstack([dq, dk, dv]))
print("The package agrees, forward and backward.")

qkv, dy = rng.normal(size=(2, 5, 36)), rng.normal(size=(2, 5, 12))  # 3 heads of 4 numbers
dqkv = attention.backward(dy, attention.forward(qkv, 3, None, 0)[1])
check_gradient("dqkv", dqkv, lambda: (attention.forward(qkv, 3, None, 0)[0] * dy).sum(), qkv)

# %% [markdown]
# ## Take it with you
#
# - The two products go backward just as a linear layer does.
# - Through a softmax: my attention weight, times how far my gradient is above the mean.
# - Masked scores get no gradient, and a saturated softmax passes almost none.
#
# PyTorch does this for you when `loss.backward()` reaches `scaled_dot_product_attention`. Its
# fast versions, such as **FlashAttention**, do not save `probs`, the largest array here, but
# work it out again piece by piece.
#
#     tinyarith audit "123*45" --op blocks.0.attn --fresh

# %% [markdown]
# ## Exercises
#
# 1. Add up the rows of `dk`, and explain what you get. Does the same hold for `dq`? What do the
#    rows of `dv` add up to? (Think of a change to the inputs that the output ignores.)
# 2. The softmax's backward pass needs the sum of `probs * dprobs` along each row, $T$ terms.
#    Show that it equals the dot product of that position's `dy` and `y`, $D$ terms. Why does
#    that matter to a version that never holds a whole row of `probs`?
# 3. Lesson 5 found the gradient $p - \text{onehot}$ without the softmax's backward pass. Get it
#    again with `softmax_backward`, starting from the slope of $-\log p_t$ along $p$. Why does a
#    saturated softmax stall attention, but not the loss?
#
# Try them before you open [the solutions](solutions/10_attention_backward.md). Then write the
# op yourself, and have it marked. (The marker also tries `slopes`, which the next lesson
# explains.)
#
#     tinyarith practice check my-ops attention
