# %% [markdown]
# # Lesson 3: Embeddings, and what a gradient is
#
# A model is handed token ids. This lesson builds its first step, which turns each id into
# something that can be computed with. That step is so simple that it is also the best place to
# meet the idea behind all of training: the gradient.

# %%
import numpy as np

from tinyarith.lesson import begin, heatmap, panels, show

begin()

# %% [markdown]
# ## An id is only a name
#
# In our vocabulary `+` has id 11, `-` has 12 and `*` has 13. If the model computed with those
# numbers, minus would lie halfway between plus and times, which is nonsense. And one number has
# no room for all that is worth knowing about a token: that 8 is a digit, that it is even, that
# it is large.
#
# So we give each token a list of numbers of its own, a **vector**, and keep those vectors as
# the rows of a table. The table is called an **embedding**. Here is one for a vocabulary of 4
# tokens, with 2 numbers for each. To embed a line, look up the row of each id.
#
# > **Predict.** The line has ids 2, 0, 2. How many rows and columns will the result have, and
# > what will they hold?

# %%
table = np.array([[1.0, 0.0], [0.0, 1.0], [2.0, -1.0], [3.0, 3.0]])
ids = np.array([2, 0, 2])

y = table[ids]
print(y)
assert y.tolist() == [[2, -1], [1, 0], [2, -1]]

# %% [markdown]
# One row for each token of the line, or as we shall say, for each **position**. The length of a
# row is called the model's **width**. Ours is 2, and that of lesson 1's model is 64. (Papers
# call it `d_model`, or the hidden size.) From here to its last step, the model works on this
# array of one vector per position.
#
# Who chooses the numbers in the table? Nobody. They are weights: they start random, and
# training changes them. Let us see how.

# %% [markdown]
# ## A loss says how wrong we are
#
# To improve something, we first need one number that says how bad it is. That number is the
# **loss**, $L$. Lesson 5 builds the real one. For now, pretend that we know which vectors we
# want at the three positions, and add up the squares of the misses. This loss is the **squared
# error**. The sign $\sum$ means "add up all of these", and halving the total will keep later
# numbers tidy.
#
# $$L = \frac{\sum (y - \text{wanted})^2}{2}$$
#
# Our misses are 1 and 0 in the first row, 0 and -2 in the second, and 2 and -1 in the third. So
# the loss is (1 + 0 + 0 + 4 + 4 + 1) / 2 = 5.

# %%
wanted = np.array([[1.0, -1.0], [1.0, 2.0], [0.0, 0.0]])


def loss_of(y):
    return 0.5 * ((y - wanted) ** 2).sum()


print("misses:", (y - wanted).tolist(), " loss:", loss_of(y))
assert loss_of(y) == 5

# %% [markdown]
# ## A gradient says which way is up
#
# Take one number in `y`, nudge it up by a tiny amount $h$, and see how far the loss moves. The
# move divided by $h$ is the **slope** of the loss along that number. Calculus calls it a
# **partial derivative**, "partial" because every other number is held still, and writes it
# $\frac{\partial L}{\partial y}$. Measuring it with a small nudge is called taking a **finite
# difference**.
#
# The slopes along all the numbers of an array, kept in an array of the same shape, are its
# **gradient**. We shall need so many that they get a short name: the gradient for `y` is `dy`,
# the gradient for `table` is `dtable`, and so on. **A `d` in front of a name always means the
# slope of the loss along that thing.**
#
# > **Predict.** The slope of $(y - \text{wanted})^2 / 2$ along $y$ is $y - \text{wanted}$. So
# > what should nudging find for `dy`?


# %%
def nudge_each(loss, x, h=1e-6):
    slopes = np.zeros_like(x)
    for index in np.ndindex(x.shape):  # every (row, column) in turn
        nudged = x.copy()
        nudged[index] += h
        slopes[index] = (loss(nudged) - loss(x)) / h
    return slopes


dy = y - wanted
print(nudge_each(loss_of, y))
assert np.allclose(nudge_each(loss_of, y), dy, atol=1e-4)

# %% [markdown]
# It finds the misses. Read the 2 in the last row as: "raise this number by 0.001, and the loss
# rises by about 0.002". A negative slope says that raising the number would lower the loss.

# %% [markdown]
# ## From dy to dtable
#
# But we cannot change `y`. It is only a copy of some rows of the table. What we need is
# `dtable`.
#
# Think about what one nudge to the table does. Row 0 was copied to the second position, so
# nudging row 0 is nudging that position, and it has the same slopes. Rows 1 and 3 were not
# used. Row 2 was copied twice, so one nudge to it moves the first and the third position
# together.
#
# > **Predict.** Write down all four rows of `dtable`. What should row 2 do with its two
# > gradients, (1, 0) and (2, -1)?

# %%
measured = nudge_each(lambda table: loss_of(table[ids]), table)
print(measured)
assert np.allclose(measured, [[0, -2], [0, 0], [3, -1], [0, 0]], atol=1e-4)

# %% [markdown]
# They add. The nudge moves the loss once through each copy, and the loss feels both moves. This
# is the first of the two rules on which the whole course stands:
#
# **A value that is used in several places gets the sum of their gradients.**
#
# $$\text{dtable}[v] = \sum_t dy[t]$$
#
# The sum is over the positions $t$ that hold token $v$.
#
# That formula needs no nudging at all. Going from the table to `y` is called the **forward
# pass**, and going from `dy` back to `dtable` the **backward pass**.


# %%
def backward(dy, ids):
    dtable = np.zeros_like(table)
    for position, token in enumerate(ids):
        dtable[token] += dy[position]
    return dtable


dtable = backward(dy, ids)
assert np.allclose(dtable, measured, atol=1e-4)

# %%
figure, (left, right) = panels(2, 7, 3)
heatmap(left, dy, [f"position {t}: token {v}" for t, v in enumerate(ids)], "01", True)
heatmap(right, dtable, [f"token {v}" for v in range(4)], "01", True)
left.set(title="dy: a row for each position", xlabel="column")
right.set(title="dtable: summed by token", xlabel="column")
show(figure, "gradients-add")

# %% [markdown]
# ## A trap, and a way round it
#
# Loops are slow in Python, and NumPy seems to offer the same thing in one line.
#
# > **Predict.** Does `dtable[ids] += dy` give the right row 2?

# %%
hasty = np.zeros_like(table)
hasty[ids] += dy
print("row 2 is", hasty[2], "and should be", dtable[2])
assert not np.allclose(hasty[2], dtable[2])

# %% [markdown]
# No. NumPy works out both sums from the old zeros, and then writes one over the other. There is
# no error message, and the model would just learn worse.
#
# Here is a way that works. Make a grid `uses`, with a row for each token and a column for each
# position, that holds 1 where that token stands at that position. Then `uses @ dy` takes each
# row of `uses`, and adds up the rows of `dy` that it marks. (`@` is the matrix product, and the
# next lesson is all about it.)
#
# To build `uses` we compare a column of all the ids with the row of ours. When shapes differ
# like this, NumPy repeats each side to fill the grid, which is called **broadcasting**.

# %%
uses = (np.arange(4)[:, None] == ids).astype(float)  # [:, None] makes 0..3 a column
print(uses)
assert np.allclose(uses @ dy, dtable)

# %% [markdown]
# ## Learning is walking downhill
#
# The gradient points uphill, so take a small step the other way, and repeat. This is **gradient
# descent**, and the size of the step is set by the **learning rate**.
#
# $$\text{table} \leftarrow \text{table} - \text{rate} \cdot \text{dtable}$$
#
# > **Predict.** Token 2 is wanted at (1, -1) by one position and at (0, 0) by another. Where
# > will its row end up? Will the loss reach 0? What happens to rows 1 and 3?

# %%
learned = table.copy()
for step in range(41):
    y = learned[ids]
    if step % 10 == 0:
        print(f"step {step:2}: loss {loss_of(y):.4f}")
    learned -= 0.2 * backward(y - wanted, ids)

print(learned)
assert np.allclose(learned[2], [0.5, -0.5], atol=1e-3)
assert np.isclose(loss_of(learned[ids]), 0.5, atol=1e-3)
assert (learned[[1, 3]] == table[[1, 3]]).all()

# %% [markdown]
# Row 2 settles halfway, where its two gradients cancel, and the loss sticks at 0.5. An
# embedding gives a token the same vector wherever it stands and whatever is around it. Telling
# those cases apart is the work of the rest of the model. Rows 1 and 3 never moved: a token that
# is not in the training text keeps its random vector.

# %% [markdown]
# ## The package's op
#
# Each step of the model is called an **op**, and has one short file in `tinyarith/ops/` with a
# `forward` and a `backward`. `forward` returns its result and also `saved`, whatever `backward`
# will need. Here that is the ids.
#
# The ops work on a **batch**: several lines at once, stacked along a first axis. Their comments
# give shapes in letters: `B` lines in the batch, `T` tokens in a line (papers call a line a
# **sequence**), width `C`, and `V` tokens in the vocabulary. `[None]` turns our one line into a
# batch of one.

# %%
from tinyarith.ops import embedding

their_y, saved = embedding.forward(table, ids[None])
print("(B, T, C) =", their_y.shape)
assert (their_y[0] == table[ids]).all()
assert np.allclose(embedding.backward(dy[None], saved), dtable)
print("The package agrees, forward and backward.")

# %% [markdown]
# ## Take it with you
#
# - An embedding is a table with one learned vector for each token.
# - `dx` is the slope of the loss along each number of `x`, and has the shape of `x`.
# - A value that is used in several places gets the sum of their gradients.
#
# PyTorch, the library that most people train models with, calls this op
# `torch.nn.Embedding(V, C)`.
#
# This command shows the op at work inside a trained model:
#
#     tinyarith audit "123*45" --op token_embedding

# %% [markdown]
# ## Exercises
#
# 1. Our descent used a learning rate of 0.2. Work out by what factor one step multiplies row
#    2's distance from its resting place. At what rate does it arrive in one step, and above
#    what rate does it fly away? What are those rates for a token that is used 100 times? Why
#    might we want a mean in the loss, and not a sum?
# 2. A token stands at two positions, and its row of `dtable` is exactly 0. Does it follow that
#    both positions have the vector that they want? Give an example.
# 3. Show that the forward pass is a matrix product too: write `table[ids]` with `uses` and `@`.
#    Set it beside the backward pass, `uses @ dy`. What do you notice? Why does the package not
#    run the forward pass that way?
#
# Try them before you open [the solutions](solutions/03_embeddings.md).
#
# Then write the op yourself. The first command makes a folder of ops to write, for the whole
# course, and the second marks this one. If you are stuck on a backward pass, the third gives
# its formula.
#
#     tinyarith practice start my-ops
#     tinyarith practice check my-ops embedding
#     tinyarith practice hint embedding
