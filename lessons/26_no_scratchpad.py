# %% [markdown]
# # Lesson 26: Multiplying with no scratchpad
#
# Every model of ours that multiplies well has written out its working. This lesson meets one
# that writes only the product. We find out why ordinary training fails at that, mend it with a
# second term in the loss, and then test whether the model really works as we taught it to.

# %%
import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## Only the answer
#
# The shipped model `4x4-direct` writes the eight digits of a product, units first, and nothing
# else.

# %%
model = tinyarith.load("4x4-direct")
reply = model.ask("4721*3089")
print(f"4721 * 3089: it writes {reply.text}, which read backwards is {reply.answer}")
assert reply.correct

# %% [markdown]
# At school you would find digit $k$ of the product in column $k$. Number the digits of $a$
# and $b$ from the units, starting at 0. The column holds each product $a_i b_j$ with
# $i + j = k$. Add them up, add the carry from the column before, write the last digit, and
# carry the rest. `columns` does that for us, so that we can compare. The model never sees it.

# %%
from tinyarith.tasks.multiply.probes import columns

products, sums, running = (x[0] for x in columns(model.task.gather([reply.problem]), 4, 4))
print("column   its products    sum   with the carry")
for k in range(8):
    print(f"{k:6}   {products[k]!s:13} {sums[k]:5} {running[k]:10}")
assert "".join(str(total % 10) for total in running) == reply.text

# %% [markdown]
# ## Why the middle digits are never learned
#
# Train on the answer alone, and a model soon gets the first and last digits right. The middle
# ones stay at one in ten. To see why, remember that gradient descent takes small steps. It can
# build a method only if each part of that method already lowers the loss a little.
#
# So imagine a model that is part of the way there. For column 3 it has learned some of the four
# products, and adds those up. We give it the carry for free.
#
# > **Predict.** It has three of the four products exactly right. How often can it guess the
# > column's digit?

# %%
rng = np.random.default_rng(0)
products, sums, running = columns(model.task.draw(20_000, rng), 4, 4)
digit, carry_in = running[:, 3] % 10, running[:, 3] - sums[:, 3]


def best_guess(known, wanted):
    """Finds the commonest `wanted` for each `known` in one half, and scores the other half."""
    counts = np.zeros((known.max() + 1, wanted.max() + 1))
    np.add.at(counts, (known[::2], wanted[::2]), 1)
    return (counts.argmax(1)[known[1::2]] == wanted[1::2]).mean()


so_far = [carry_in + products[:, 3, :count].sum(1) for count in range(5)]
right = [best_guess(total % 10, digit) for total in so_far]
for count, share in enumerate(right):
    print(f"{count} of the 4 products known: {share:4.0%} of digits right")
assert max(right[:3]) < 0.14 and right[3] < 0.3 and right[4] == 1

# %% [markdown]
# Half of the work earns next to nothing. A last digit is a position on a clock with ten hours,
# and the products that are missing turn the hand by an unknown amount. The little that three
# products earn comes from the chance that the fourth ends in 0.
#
# Nearly all the reward comes with the last piece, so at the start the loss is flat in the
# directions that matter. Each problem still has a gradient, but it is mostly noise, and the
# noise of a batch cancels out. This is the plateau of lesson 20, and it grows longer with each
# piece that must be found at the same time. The units digit needs only one product. The top
# digit is a matter of size, where nearly right does count.
#
# A scratchpad ends the plateau because every piece is written down, and so has a loss of its
# own. Could a piece have a loss without being written?

# %% [markdown]
# ## What a probe's gradient does
#
# In lesson 15 a probe only looked. We fitted $W$ so that $\text{softmax}(xW)$ predicts some
# fact from the vector $x$, and left the model alone. Now we add the probe's cross-entropy to
# the loss, as an **auxiliary loss**, and let its gradient go on into the model. It is a linear
# layer (lesson 4) and a cross-entropy (lesson 5), so we know that gradient already:
#
# $$dx = (\text{probs} - \text{target}) \, W^T$$
#
# Here the target is the one-hot vector of the right class. $W$ has a column for each class, so
# a step against $dx$ moves $x$ towards the column of the right class, and away from the
# columns that the probe wrongly believed in. In the backward pass $dx$ is added to the gradient
# that arrives from the layers above, since $x$ now has two uses.
#
# > **Predict.** A vector has two numbers, and the probe has two classes, with $W$ the identity.
# > $x$ is $(0, 0)$, and the right class is 1. What is $dx$?

# %%
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.terms.probe import Probe

probe = Probe("fact", at="x", label=None, classes=2)
values = {"x": np.zeros((1, 1, 2)), "weight": np.eye(2), "bias": np.zeros(2)}
one = np.ones((1, 1))
token = MicroBatch(one, one, one, labels=np.array([[[1, 1.0]]]))  # class 1, with weight 1
dx = probe.loss_and_gradients(None, values, token)[1]["x"].ravel()
print("dx =", dx)
assert dx.tolist() == [0.5, -0.5]

# %% [markdown]
# A step against it raises the second number and lowers the first. The probe is telling the
# layers below it: "put this fact here".
#
# `--loss steps` gives the model a probe for each step, at the position that must predict the
# column's digit:
#
# | after block | the probes must find |
# |---|---|
# | 0 | both digits of each of the column's products |
# | 1 | the column's sum |
# | 2 | the carry into the next column |
#
# One product is a times table with a hundred entries, and a table can be learned an entry at a
# time. We try it on a small scale. The two runs below differ only in their loss.
#
# > **Predict.** On two digits times two, which of the four digits will the probes help?

# %%
from tinyarith.lab.analyses import digit_accuracy

small = dict(digits="2x2", width=48, heads=4, batch_size=48, max_steps=400, eval_every=0)
small |= dict(warmup_steps=20, learning_rate=0.02, beta1=0.85)
by_digit = {}
for name, loss in (("the answer alone", ""), ("with probes", "steps")):
    recipe = tinyarith.make_recipe("direct", **small, loss=loss)
    trained = tinyarith.fit(recipe, device="cpu", progress=False)
    by_digit[name] = digit_accuracy(trained, trained.held_out(500))
    print(f"{name:17}", *(f"{share:5.0%}" for share in by_digit[name]))
assert by_digit["with probes"][2] > by_digit["the answer alone"][2] + 0.15

# %%
figure, axes = panels(1, 6, 3.4)
for (name, shares), side in zip(by_digit.items(), (-0.2, 0.2)):
    axes.bar(np.arange(4) + side, 100 * np.array(shares), 0.4, label=name)
axes.axhline(10, color="black", linestyle=":", label="chance")
axes.set(xticks=range(4), xlabel="digit of the product (0 is the units)", ylabel="% right")
figure.legend(loc="outside upper center", ncols=3, frameon=False)
show(figure, "digits")

# %% [markdown]
# Both runs have the units, and both do well on the top digit. The probes help in between, and
# most of all with digit 2. These runs are only seconds long. In the study `internalise`, on
# three digits times three, probes make the difference between almost no answers and almost all.
#
# Be clear about what has happened. We told the model the steps, in every training example. It
# did not discover them. What is new is that it need not write them: the probes are thrown away
# after training, and answering takes one pass for each digit.

# %% [markdown]
# ## Does it use what the probes read?
#
# The loss demands that the steps can be *read* from the stream. It does not demand that the
# answer be *made* from them. The model might keep them as a display for the probes, and get its
# answer some other way. To find out, we patch, as in lesson 22.
#
# Take two held-out problems, a host and a donor. Run the host, but at the position that
# predicts digit 3, replace the stream after block 0 by the donor's. The host's operands are
# still there for the later blocks to read, and so are its earlier columns.
#
# > **Predict.** Will digit 3 be the host's, the donor's, or something else?

# %%
problems = model.held_out(1000)
tokens, steps = model.encode(problems).tokens, columns(problems, 4, 4)
K, HERE = 3, len("^4721*3089=") - 1 + 3  # the = sign predicts digit 0
text = tokens[:, : HERE + 1]


def run(name, change=lambda x: x):
    """Digit K, if the vectors called `name` are changed at HERE. Also those vectors."""
    seen = []

    def hook(x):
        seen.append(x[:, HERE].copy())
        x[:, HERE] = change(seen[0])

    return model.with_hooks({name: hook}).logits(text)[:, HERE].argmax(-1), seen[0]


def of_donor(x):
    return np.roll(x, 1, 0)  # each problem's donor is the one before it


written, _ = run("blocks.0.mlp_sum", of_donor)
own, carry_in = steps.running_sums[:, K] % 10, steps.running_sums[:, K] - steps.sums[:, K]
mixed = (of_donor(steps.sums[:, K]) + carry_in) % 10
shares = [(written == each).mean() for each in (own, of_donor(own), mixed)]
for name, share in zip(("the host's", "the donor's", "donor's sum + host's carry"), shares):
    print(f"{name:27}{share:4.0%}")
assert max(shares[:2]) < 0.2 and shares[2] > 0.6

# %% [markdown]
# Mostly it writes a digit that is in neither product: the donor's column, added up, plus the
# host's carry. So the later blocks do not go back to the operands. They take the column from
# this position, and the carry from the earlier ones, as the school method says.
#
# That replaced the whole vector, and so does not yet show which part of it matters. A finer
# patch changes one fact. For each value of the fact, from 0 to 9, take the mean vector of the
# problems that have that value. To move a problem from 4 to 7, take away the mean for 4 and
# add the mean for 7. This is called **steering**. We steer each fact up by 3, and fit a fresh
# probe to see that the fact really did change. Means and probe come from one half of the
# problems, and are tested on the other. The table gives how often the probe reads the new
# value, how often the written digit goes up by 3, and how often it stays the same.
#
# > **Predict.** For each of the four facts below, how far should digit 3 move?

# %%
facts = {
    "units of one product": ("blocks.0.mlp_sum", steps.products[:, K, 1] % 10),
    "units of the sum": ("blocks.1.mlp_sum", steps.sums[:, K] % 10),
    "tens of the sum": ("blocks.1.mlp_sum", steps.sums[:, K] // 10 % 10),
    "units of the carry out": ("blocks.2.mlp_sum", steps.running_sums[:, K] // 10 % 10),
}
fitted, tested, moves = slice(500), slice(500, None), {}
print("steered fact            read    +3  same")
for fact, (name, value) in facts.items():
    x, new = run(name)[1], (value + 3) % 10
    means = np.stack([x[fitted][value[fitted] == each].mean(0) for each in range(10)])
    steered = x - means[value] + means[new]
    W = np.linalg.lstsq(x[fitted], np.eye(10)[value[fitted]])[0]
    reads = ((steered @ W).argmax(-1) == new)[tested].mean()
    moves[fact] = move = ((run(name, lambda _, y=steered: y)[0] - own) % 10)[tested]
    print(f"{fact:22} {reads:5.0%} {(move == 3).mean():5.0%} {(move == 0).mean():5.0%}")
    assert reads > 0.8
product, units, tens, carry = moves.values()
assert (product == 3).mean() > 0.7 and (units == 3).mean() > 0.9
assert (tens == 0).mean() > 0.9 and (carry == 0).mean() > 0.9

# %% [markdown]
# Raise a product or the sum by 3, and the model writes a digit that is 3 higher. It uses what
# those probes read. The tens of the sum are the control: a push of the same kind, which by the
# school method should leave this column's digit alone, and does.
#
# The last row is a warning. The carry out of this column is plain to a probe, and yet nothing
# uses it. It cannot be used. Only the head reads the stream after the last block, and the next
# column's attention has no way to see it. The model must work that carry out again at the next
# position, as exercise 2 shows. That a fact can be read is never proof that it is used.

# %% [markdown]
# ## Take it with you
#
# - Gradient descent builds a method only if its parts are rewarded before the whole is done.
# - An auxiliary loss rewards a part. Its gradient is simply added where it reads the model.
# - Steps that were supervised in training can go unwritten in use. They were still supervised.
# - A probe shows what can be read. Only patching shows what is used.
#
# This trains the model of this lesson, in about ten minutes on one core:
#
#     tinyarith train --preset direct

# %% [markdown]
# ## Exercises
#
# 1. Repeat the table of known products for the *carry out* of column 3, in place of its digit.
#    Why does half of the work pay there?
# 2. Steer the tens of column 3's sum up by 1, after block 1, and look at digit 4. Then do the
#    same to the carry out, after block 2. Predict both first.
# 3. `Probe(..., detached=True)` learns to read, but sends no gradient into the model. What
#    would this lesson's bars look like with every probe detached? Why might you still want one?
#
# When you have tried them, read [the solutions](solutions/26_no_scratchpad.md)
