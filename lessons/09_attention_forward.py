# %% [markdown]
# # Lesson 9: Attention, forward
#
# Every op so far works on each position alone, and lesson 5 showed where that ends: the
# position that must write a digit cannot see the operands. Attention is the one op that moves
# information between positions. We shall invent it, one repair at a time.

# %%
import numpy as np

from tinyarith.lesson import begin, heatmap, panels, show

begin()

# %% [markdown]
# ## First try: take the mean
#
# Here is a line of three tokens, `7`, `+` and `=`. Let each offer a vector to the others,
# called its **value**. The simplest way for the `=` to hear from them is to take the mean of
# all three.

# %%
tokens = ["7", "+", "="]
v = np.array([[6.0, 0.0], [0.0, 3.0], [0.0, 0.0]])

even = np.array([1, 1, 1]) / 3
print("an even mix:   ", even @ v)
print("mostly the '7':", np.array([0.9, 0.05, 0.05]) @ v)
assert np.allclose(even @ v, [2, 1])

# %% [markdown]
# An even mix is a blur, and a longer line would be a worse one. The second mix is more useful:
# nearly a copy of one value. So we want a mean with uneven shares, which are positive and add
# up to 1. But the shares cannot be fixed, since where the useful token is depends on the line.
# They must be computed from the tokens themselves.

# %% [markdown]
# ## Queries and keys
#
# Give each position two more vectors. Its **query** says what it is looking for, and its
# **key** says what it has. The dot product of a query and a key is large when both are large in
# the same columns, so it makes a good **score** for how well they match.
#
# Say that the two columns mean "digit" and "sign". The `7` has the key (1, 0), and both signs
# have (0, 1). The `=` is looking for a digit, so its query is (3, 0). And we already know how
# to turn scores into shares that are positive and add up to 1: the softmax.
#
# > **Predict.** What are the three scores for the query (3, 0)? Given that $e^3$ is about 20,
# > what are the shares?

# %%
from tinyarith.ops.attention import softmax  # the same as in lesson 5

k = np.array([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
query = np.array([3.0, 0.0])

scores = k @ query
print("scores:", scores, " shares:", softmax(scores), " mix:", softmax(scores) @ v)
assert np.allclose(softmax(scores), np.array([20, 1, 1]) / 22, atol=1e-3)

# %% [markdown]
# That is **attention**. It is like looking up a key in a Python dictionary, but soft: every
# entry answers, in proportion to how well it matches. Being soft is what gives it a gradient.
#
# Every position asks at once. With the queries as the rows of `q`, the product `q @ k.T` holds
# every score: row $i$, column $j$ is position $i$'s query against position $j$'s key. The
# softmax of each row gives shares that the package calls `probs`, and `probs @ v` gives each
# position its mix.

# %% [markdown]
# ## No looking ahead
#
# Let the `7` look for a sign, the `+` look for nothing in particular, and the `=` for a digit.
#
# > **Predict.** In training, the first position is scored on predicting the second token. Where
# > will its attention go, and why is that cheating?

# %%
q = np.array([[0.0, 3.0], [0.0, 0.0], [3.0, 0.0]])
open_probs = softmax(q @ k.T)
print(open_probs)
assert open_probs[0, 1:].sum() > 0.9

# %% [markdown]
# It can simply read the next token. The loss would be tiny, and the model useless, since when
# it writes an answer the next token is not there yet.
#
# So a position may look only at itself and at what came before. We set the scores of later
# positions to $-\infty$, because $e^{-\infty}$ is exactly 0. This is the **causal mask**. (It
# is not the mask of lesson 5, which chose the predictions that count.)
#
# > **Predict.** What will the three rows be now?


# %%
def causal(scores):
    T = scores.shape[-1]
    allowed = np.arange(T)[:, None] >= np.arange(T)  # the row is not before the column
    return np.where(allowed, scores, -np.inf)


probs = softmax(causal(q @ k.T))
print(probs)
assert np.allclose(probs, [[1, 0, 0], [0.5, 0.5, 0], [0.909, 0.045, 0.045]], atol=1e-3)

# %%
figure, all_axes = panels(3, 9, 3)
stages = {"scores": q @ k.T, "softmax with no mask": open_probs, "causal softmax": probs}
for axes, (title, values) in zip(all_axes, stages.items()):
    heatmap(axes, values, tokens, tokens, numbers=True)
    axes.set(title=title, xlabel="key of", ylabel="query of")
show(figure, "scores-to-shares")

# %% [markdown]
# The first position has nobody else to look at. We masked *before* the softmax, so each row
# still adds up to 1.

# %% [markdown]
# ## Keeping the scores small
#
# Our queries and keys have $D = 2$ numbers. Real ones have 16, 64 or more, and a score is a sum
# of $D$ products. Random terms partly cancel, so such a sum grows like $\sqrt{D}$.
#
# > **Predict.** With random queries and keys, 10 keys to choose from and $D = 256$, how large
# > is the largest share in a typical row?

# %%
rng = np.random.default_rng(0)
for D in (4, 16, 256):
    scores = rng.normal(size=(500, D)) @ rng.normal(size=(10, D)).T
    raw, scaled = softmax(scores).max(-1).mean(), softmax(scores / np.sqrt(D)).max(-1).mean()
    print(f"D = {D:3}: scores spread {scores.std():4.1f}", end=", ")
    print(f"largest share {raw:.2f}, or {scaled:.2f} after dividing by sqrt(D)")
    assert 0.7 < scores.std() / np.sqrt(D) < 1.3 and scaled < 0.4
assert raw > 0.85

# %% [markdown]
# Nearly 1. Before it has learned anything, the model would be sure where to look, and the next
# lesson shows that a softmax which is sure passes almost no gradient. Dividing by $\sqrt{D}$
# keeps it open-minded at every size. That was the last repair:
#
# $$y = \text{softmax}\left(\text{causal}\left(\frac{q \, k^\top}{\sqrt{D}}\right)\right) v$$
#
# > **Predict.** Change the query, key and value of the fourth of five positions. Which outputs
# > change?


# %%
def attend(q, k, v):
    return softmax(causal(q @ k.T / np.sqrt(q.shape[-1]))) @ v


before = rng.normal(size=(3, 5, 4))  # q, k and v, each of 5 positions by 4 numbers
after = before.copy()
after[:, 3] += 1
changed = abs(attend(*after) - attend(*before)).max(-1) > 1e-12
print("changed:", changed)
assert changed.tolist() == [False, False, False, True, True]

# %% [markdown]
# Only its own and those after it. This is why one pass over a line can train every position at
# once, with no cheating.

# %% [markdown]
# ## Where they come from, and several heads
#
# We wrote `q`, `k` and `v` by hand. In the model, each is a linear layer's output from the
# position's own vector, so training decides what to ask, what to advertise and what to hand
# over. The three matrices stand side by side as one, of shape (C, 3C), called `qkv`. Attention
# itself has no weights.
#
# One softmax gives one mix, but to add a column you need a digit from each operand, kept apart.
# So we cut the $C$ columns of each of `q`, `k` and `v` into $H$ groups of $D = C / H$, and run
# attention on each group separately. Each is called a **head**. Their outputs are set side by
# side again, and one more linear layer, `out`, combines them.
#
# > **Predict.** With width 6, 2 heads and 5 positions, how many shares are computed, counting
# > the masked zeros? What is the shape of the output?

# %%
T, C, H = 5, 6, 2
D = C // H
x = rng.normal(size=(T, C))
qkv = x @ rng.normal(size=(C, 3 * C))

q, k, v = np.split(qkv, 3, axis=-1)
heads = [slice(h * D, (h + 1) * D) for h in range(H)]
y = np.hstack([attend(q[:, head], k[:, head], v[:, head]) for head in heads])
print("shares:", H * T * T, " output:", y.shape)
assert y.shape == x.shape

# %% [markdown]
# Each head has a square of $T$ by $T$ shares. So a line twice as long has four times as many,
# which is why long texts are costly.

# %% [markdown]
# ## The package's op
#
# It does all heads and all lines at once, with arrays of shape (B, H, T, D). It has two more
# arguments. `slopes` belongs to lesson 11. `first` lets it skip the queries before some
# position, when their outputs are not wanted.

# %%
from tinyarith.ops import attention

their_y, saved = attention.forward(qkv[None], heads=H, slopes=None, first=0)
print("probs has shape (B, H, T, T) =", saved.probs.shape)
assert np.allclose(their_y[0], y) and saved.probs.size == 50
print("The package agrees.")

# %% [markdown]
# ## Take it with you
#
# - Attention gives each position a mean of values, with shares that come from matching its
#   query to the keys.
# - The causal mask hides the future, and dividing by $\sqrt{D}$ keeps the softmax soft.
# - Heads let a position fetch several things at once.
#
# In PyTorch: `torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)`.
#
# You can write the `forward` of the `attention` exercise now, and its `backward` after the next
# lesson. The second command writes out the arithmetic behind one score of a trained model, for
# you to check on a calculator:
#
#     tinyarith audit "123*45" --op blocks.0.attn
#     tinyarith audit "123*45" --op blocks.0.attn --at "scores[0,1,7,3]"
