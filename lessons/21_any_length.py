# %% [markdown]
# # Lesson 21: Any length
#
# A child who can add numbers of four digits can add numbers of forty. Can a transformer? So far
# our held-out problems were drawn just like the training ones. Longer problems are **out of
# distribution**, and getting them right is called **length generalisation**. We shall watch
# three models fail at it, see why, and build up to one that adds hundreds of digits.

# %%
import random

import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## The wall
#
# To save time, take the easiest sums there are: adding 0. The answer is written units first,
# after a `+`, with one spare place and a full stop. So `478+0=` is followed by `+8740.`, and
# there is no arithmetic to do. All that is left is to *find* the right digit.
#
# We train on operands of 1 to 4 digits, with the usual loop.

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.data import micro_batches
from tinyarith.data.problems import Problem, Problems
from tinyarith.lab.circuits import logits_of
from tinyarith.model.weights import initial_weights
from tinyarith.optim import adamw, clipping, schedule
from tinyarith.training.step import loss_and_gradients

draw = random.Random(0)  # NumPy's integers stop at 19 digits, and Python's do not


def number(digits):
    return draw.randrange(10 ** (digits - 1), 10**digits)


def train(positions, layers=1, crowding=0):
    settings = dict(positions=positions, layers=layers, width=32, crowding=crowding)
    recipe = tinyarith.make_recipe(
        "any-length", op_probs=(1, 0, 0, 0, 0), sum_digits=4, **settings
    )
    config, rng = recipe.model_config, np.random.default_rng(0)
    w = initial_weights(config, rng)
    m, v = ({name: 0 * x for name, x in w.items()} for _ in range(2))
    for step in range(1, 301):
        problems = Problems.of(Problem(number(1 + i % 4), "+", 0) for i in range(24))
        batch = micro_batches.whole(recipe.data.format.encode(problems, rng))
        grads, _ = clipping.clip(loss_and_gradients(FAST, config, w, batch)[1], 1.0)
        rate = schedule.learning_rate(step, 1e-2, 0, 20, 300)
        for name in w:
            update = adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0)
            adamw.update(w[name], grads[name], m[name], v[name], update)
    return tinyarith.from_weights(recipe, w)


def by_length(name, model):
    scores = []
    for digits in range(3, 9):
        replies = model.ask_many([f"{number(digits)}+0" for _ in range(40)])
        scores.append(sum(reply.correct for reply in replies))
    print(f"{name:8} right of 40, at 3 to 8 digits:", *(f"{score:3}" for score in scores))
    return np.array(scores)


# %% [markdown]
# The first model has learned positions, with a table long enough for 8 digits. The second has
# RoPE, which has no table to run out of, and we give it a second block.
#
# > **Predict.** How will each do at 5 digits, just one more than it has seen? And at 8?

# %%
scores = {"learned": by_length("learned", train("learned"))}
scores["RoPE"] = by_length("RoPE", train("rope", layers=2))
assert all(row[:2].min() >= 28 and row[2:].max() <= 4 for row in scores.values())

# %% [markdown]
# There is no gentle decline. Both hit a wall at the first new length.
#
# For learned positions the reason is plain. Every token now stands somewhere new, and the last
# rows of the table have never had a gradient.
#
# RoPE sees only how far back a key is, so let us count that. Number the tokens of
# `478+0=+8740.` from 0:
#
#     position  0 1 2 3 4 5 6 7 8 9
#     token     4 7 8 + 0 = + 8 7 4
#
# The 8 is chosen at position 6, and copied from position 2, which is 4 back. The 7 is chosen at
# position 7 and copied from 1, which is 6 back. The 4 is 8 back. Each column has a distance of
# its own, and the model has learned a list of four distances. A fifth column needs a fifth, and
# nothing in training asked for a rule.

# %% [markdown]
# ## Tell it the columns
#
# On paper we never count characters. We line the digits up. So let us give each token a learned
# vector for its **place**: one for all the units digits, one for all the tens, and so on. Ideas
# of this kind are published as *position coupling* and *Abacus embeddings*.
#
# > **Predict.** The rule is now "find the digit with the next place". Will that do it?

# %%
scores["place"] = by_length("place", train("place"))
assert scores["place"][:2].min() >= 36 and scores["place"][2:].max() <= 4

# %% [markdown]
# No. The places are still a table, and the model has never seen how its later rows go together.
# (Those papers train all the rows, by counting places from a random start.)
#
# All three failures have one cause: **a longer problem shows the model something new.** So the
# cure is to arrange that it never does.

# %% [markdown]
# ## Squared paper
#
# Write the tokens on squared paper, as you would at school. Each line of the working has a row,
# and each digit stands in the column of its place. A token also has a **field**, which names
# its part, such as "a digit of a" or "a carry". The model is told the field, and never the
# number of the row or of the place.
#
# Rows and places are used only to say where a key lies *from the query*. A key is near if it is
# in the query's row or one of the two above, and at most one place to either side. That makes
# the nine near squares of the picture. Every other key is simply "far".

# %%
figure, axes = panels(1, 5, 3.4)
for up, left in np.ndindex(4, 5):
    is_near = up <= 2 and 1 <= left <= 3
    label = "query" if (up, left) == (0, 2) else "near" if is_near else "far"
    colour = {"query": "#f5c563", "near": "#bcd7f0", "far": "white"}[label]
    axes.bar(left, 1, 1, up - 0.5, color=colour, edgecolor="0.6")
    axes.text(left, up, label, ha="center", va="center")
axes.set_xticks(range(5), ["2 left", "1 left", "same", "1 right", "2 right"])
axes.set_yticks(range(4), ["same", "1 above", "2 above", "3 above"])
axes.set(xlabel="the key's place", ylabel="the key's row", xlim=(-0.5, 4.5), ylim=(-0.5, 3.5))
show(figure, "the-nine-near-squares")

# %% [markdown]
# The two operands are special. Every row of a working may need them, so they count as standing
# *beside every row*, each digit at its own place. Here is `478+0=` when the model has written
# `+87`, and must choose the next digit:
#
#     place      3    2    1    0
#     a              [4]  [7]  [8]
#     b                        [0]
#     the sum         ?   [7]  [8]   +
#
# The query is the last token written, the 7 of the sum. The tokens in brackets are near it, and
# the operands' digits count as being in its own row. The digit that it needs, 4, is "the digit
# of a, one place to my left".
#
# Each attention score now gets a learned number added to it, a bias. There is one for each
# field of the query, field of the key, and near square, and all the far squares count as one
# more square. So a head can learn "from a digit of the sum, look at a, one place to the left"
# by making a single bias large. The package calls this **grid attention**. It is a **relative
# position bias**, like ALiBi's, but learned, and in two dimensions. The op is in
# `tinyarith/ops/grid_attention.py`, and the squares are counted in
# `tinyarith/tasks/any_length/layout.py`.
#
# > **Predict.** What does the model see at the 7th column that it did not see at the 2nd?

# %%
grid = train("grid")
scores["grid"] = by_length("grid", grid)
assert scores["grid"].min() >= 36

# %%
figure, axes = panels()
for (name, row), marker in zip(scores.items(), "s^xo"):
    axes.plot(range(3, 9), 2.5 * row, marker=marker, fillstyle="none", label=name)
axes.axvspan(2.7, 4, color="0.92", label="trained on")
axes.set(xlabel="digits", ylabel="right (%)", xlim=(2.7, 8.3))
axes.legend()
show(figure, "the-wall")

# %% [markdown]
# On the near squares it sees nothing new: the digit that it needs is still one place to the
# left. So the wall is gone. But one thing does still grow with the length: the number of far
# keys.

# %% [markdown]
# ## The crowd
#
# Say that each of $N$ far keys has a score of 0, and the wanted key leads them by a gap $g$.
# The softmax turns these scores into $N$ terms of $e^0 = 1$ and one of $e^g$. So the wanted
# key's attention weight is
#
# $$p = \frac{e^g}{e^g + N}$$
#
# In training there are only ten or so far keys. Once $p$ is nearly 1 among those, the loss
# gives no reason to widen the gap.
#
# > **Predict.** With $g = 7$, so that $e^g$ is about 1,100, what is $p$ among 10 far keys? And
# > among 10,000?

# %%
for crowd in (10, 1000, 10_000):
    print(f"{crowd:6,} far keys: {np.exp(7) / (np.exp(7) + crowd):.2f}")

# %% [markdown]
# The crowd drowns it. This is sometimes called **attention dilution**.
#
# The formula also shows a way to test for it cheaply. Adding $c$ to a key's score multiplies
# its term by $e^c$, just as if there were that many copies of it. So a short problem can be
# made to feel like a very long one. We add $c$ to the score of every far key, and call it the
# **crowding**. And what can be tested can be trained on: the second model below draws a
# crowding from 0 to 24 for each problem.

# %%
crowded = train("grid", crowding=24)
short = [f"{number(4)}+0" for _ in range(100)]


def under_crowding(model, problems, c):
    """The fraction of problems in which every token is the model's first choice."""
    batch = model.encode(problems)
    batch.places[:, :, 3] = c
    wrong = logits_of(model, batch).argmax(-1) != batch.tokens[:, 1:]
    return 1 - (wrong & batch.in_loss[:, 1:]).any(-1).mean()


levels, limits = np.arange(0, 41, 2), {}
models = {"trained with none": grid, "trained with up to 24": crowded}
stress = {n: np.array([under_crowding(x, short, c) for c in levels]) for n, x in models.items()}
for name, right in stress.items():
    limits[name] = levels[(right < 0.9).argmax()]
    print(f"{name:22} falls below 90% at a crowding of {limits[name]}")
assert limits["trained with none"] <= 12 and limits["trained with up to 24"] > 24

# %%
figure, axes = panels()
for name, right in stress.items():
    axes.plot(levels, 100 * right, "o-", label=name)
axes.set(xlabel="crowding c: each far key counts exp(c) times", ylabel="right (%)")
axes.legend()
show(figure, "crowding")

# %% [markdown]
# The second model holds to 24, and $e^{24}$ is 26 billion. It costs nothing extra to train.
#
# The test is a harsh one. It copies every far key, even those of which a real problem has only
# one, so the first model manages longer numbers than its curve suggests. But the danger is
# real. In [the package's study](../docs/findings.md) of true sums, trained on 5 digits, the
# median score at 1,000 digits is 0% without crowding and 100% with it.

# %% [markdown]
# ## All five operations
#
# The shipped model `any-length` is made in the same way, with two blocks. It trained on sums of
# up to 10 digits and products of up to 5. For that to work, each token of a working must follow
# from the near squares alone. Here is its working for a product. A row is a `*`, a digit of b,
# and then a carry and a digit for each place.

# %%
model = tinyarith.load("any-length")
reply = model.ask("57*68")
print(reply.text, *reply.paper, sep="\n")
assert reply.text == "*8065544*6074833*." and reply.answer == 57 * 68

# %% [markdown]
# On squared paper, a carry and a digit share each square:
#
#     place        2     1     0
#     a                  5     7
#     row 1, *8   4 4   5 5   0 6
#     row 2, *6   3 3   4 8   0 7
#
# Follow row 1 from the right. With a carry of 0, 7 x 8 is 56: write 6. With the carry of 5, 5 x
# 8 + 5 is 45: write 5. Then the carry of 4 is written out, which makes 456.
#
# The 6 of 456 is final, so row 2 adds in only the 45, from the row above and one place to the
# left. First, 7 x 6 + 5 is 47: write 7. With the carry of 4, 5 x 6 + 4 + 4 is 38: write 8, and
# then 3. That makes 387, and with the final 6 the answer is 3876. No token needs anything far
# away, however long the row is. (The copy of b's digit counts as standing at every place of its
# row.)
#
# > **Predict.** A sum of 300 digits has over 300 tokens in its working. If each were right 99%
# > of the time, how often would the answer be right?

# %%
print(f"at 99% a token: {0.99**300:.0%}")
problems = {
    "300 digits plus 300": f"{number(300)}+{number(300)}",
    "300 nines plus 1": f"{10**300 - 1}+1",
    "12 digits times 12": f"{number(12)}*{number(12)}",
    "12 digits over 6": f"{number(12)}//{number(6)}",
}
for name, reply in zip(problems, model.ask_many(problems.values())):
    print(f"{name:20}{len(reply.text):5} tokens, right: {reply.correct}")
    assert reply.correct

# %% [markdown]
# One time in twenty. Long answers need tokens that are all but never wrong. The second problem
# is there because random digits almost never carry 300 times in a row, so random tests would
# never try it. Four problems are only a demonstration: the last command below makes a score.
# Even a perfect score is only a sample. This model gets `22-222222222222222222` wrong.

# %% [markdown]
# ## Who did the work?
#
# It would be wrong to say that this model discovered long multiplication. We chose the method.
# Our program hands it the squares, counting them from the marks that it has written, and reads
# the answer out of the working. The model learned every digit and carry, which near square to
# look at, and when to end a row or stop.
#
# What a design assumes before it sees any data is its **inductive bias**. Short examples fit
# many rules, which differ only on long ones, so the data cannot choose among them. Our first
# three models were not wrong about their training set. The layout did the choosing, and we
# built it by knowing the algorithm. A chatbot's text comes with no such layout.
#
# Lesson 25 takes the design one step further. It hides the far keys altogether, and gets a
# model that can be *proved* right at every length. You can read it next.

# %% [markdown]
# ## Take it with you
#
# - A perfect held-out score says nothing of problems unlike the training set.
# - A model fails at a new length when it meets something new: a position, a distance, a crowd.
# - Make every step local, and train against the crowd, and the length matters far less.
# - When you report such a result, say how much of it the design supplied.
#
# In PyTorch, a bias on the scores is the `attn_mask` of `scaled_dot_product_attention`.
#
#     tinyarith practice check my-ops grid_attention
#     tinyarith ask "31415926535897932384*27182818284590452353" --checkpoint any-length
#     tinyarith evaluate --checkpoint any-length --digits 30 --op "+" --samples 20

# %% [markdown]
# ## Exercises
#
# 1. A sum's working has no carries in it. Show that the carry into a column can be worked out
#    from three digits of the column before. Why could no local rule add if the answer were
#    written with its leading digit first?
# 2. Suppose that the task were to copy the digits in the *same* order. At what distance would
#    RoPE find each digit? Would one training length teach it the others?
# 3. Use `under_crowding` to find where the shipped model breaks on sums of 10 digits. To what
#    length does that correspond? Give a reason why this is an estimate and not a proof.
# 4. Why not mask the far keys, with a score of minus infinity? There would be no crowd at all.
#    What would be gained, and what would the result no longer show?
#
# When you have tried them, read [the solutions](solutions/21_any_length.md).
