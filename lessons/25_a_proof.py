# %% [markdown]
# # Lesson 25: A proof
#
# Every score in this course has come from a sample. There are infinitely many sums, so could we
# ever know that a model gets *all* of them right? For one kind of model we can. This lesson
# carries on from lesson 21, and by its end you will have trained an adder and proved it.

# %%
import random

import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## What a sample cannot show
#
# Here is lesson 21's model again. We give it 100 random subtractions, with operands of up to 18
# digits, and then one more of the same size.
#
# > **Predict.** Suppose that it gets all 100 right. How much would you bet on the next one?

# %%
draw = random.Random(0)


def number(digits):
    return draw.randrange(10 ** (digits - 1), 10**digits)


old = tinyarith.load("any-length")
sample = [f"{number(draw.randint(1, 18))}-{number(draw.randint(1, 18))}" for _ in range(100)]
right = sum(reply.correct for reply in old.ask_many(sample))
reply = old.ask("22-222222222222222222")
print(f"{right} right of 100. Then {reply.answer}, for {22 - 222222222222222222}")
assert right >= 98 and not reply.correct

# %% [markdown]
# One problem that refutes a claim is a **counterexample**. This one repeats a digit 18 times,
# which random digits all but never do. A sample tells us how often a model fails on problems
# drawn *in that way*. No sample, however large, tells us that it never fails.

# %% [markdown]
# ## Finitely many cases
#
# That model can see its whole text. It has learned to pay far tokens little attention, but
# little is not none, so every new text is a new input. Let us make it none. In **local
# attention**, a mask says which of the near squares each field may read, and every other key
# gets a score of minus infinity. The shipped model `proved` has one block of it, and the op is
# in `tinyarith/ops/local_attention.py`.
#
# Its working for a sum is a mark, and then a carry and a digit for each place, units first. So
# 457 + 168 is worked as `+05121600.`, which you can read as `+ 05 12 16 00`.
#
# > **Predict.** Take the logits that choose the tens digit, 2. How much will they change if we
# > put four more digits in front of each operand?

# %%
model = tinyarith.load("proved")
assert model.ask("457+168").text == "+05121600."


def logits_for_the_tens(problem):
    batch = model.encode(problem)
    return model.logits(batch.tokens, batch.places)[0, len(problem + "=+05")]


change = abs(logits_for_the_tens("457+168") - logits_for_the_tens("9999457+3030168")).max()
print(f"the largest change in a logit: {change:.4f}")
assert change < 1e-3

# %% [markdown]
# They do not change, but for rounding. The next token depends on the field of the last one, and
# on what stands on the few squares that it reads. We call that a **case**. Here it is "after a
# carry of 1, where a has 5 and b has 6". A sum of a million digits has no new kinds of case. It
# only has more of the same, so we can hope to try them all.

# %% [markdown]
# ## Giving up squares
#
# A square holds one of ten digits or is blank, so each square that is read multiplies the cases
# by up to 11. Three squares make 1,331 cases, and twelve make three million million. The mask
# starts wide open, and the model must learn to do with few.
#
# So we add to the loss a **sparsity penalty**, which is least when most of the attention
# weights $p$ are zero. Say that three squares would serve a head equally well.
#
# > **Predict.** Would the sum of the weights do as a penalty? What of the sum of their square
# > roots? Work out both for (1/3, 1/3, 1/3) and for (1, 0, 0).

# %%
scores, path = np.array([0.2, 0.0, -0.2]), []
for _ in range(60):
    p = np.exp(scores) / np.exp(scores).sum()
    path.append(p)
    dp = 0.5 / np.sqrt(p)  # the slope of the sum of square roots
    scores -= 2 * p * (dp - p @ dp)  # back through the softmax, as in lesson 10
for p in (np.full(3, 1 / 3), np.array([1.0, 0, 0])):
    print(f"weights {p!s:20} sum {p.sum():.2f}, sum of roots {np.sqrt(p).sum():.2f}")
print("descent takes", path[0], "to", path[10], "and then to", path[-1])
assert path[0][0] < 0.5 and path[-1][0] > 0.99

# %% [markdown]
# The plain sum is always 1, so it teaches nothing. The square root is steepest near 0: it costs
# little to read a square more, and much to read it at all. Gradient descent gave everything to
# the square that began slightly ahead.
#
# A softmax never quite reaches 0. So from time to time, training closes the mask on each square
# that has next to no attention. A square that the model needs stays open, since the
# cross-entropy would rise by more than the penalty fell.

# %% [markdown]
# ## Listing the cases
#
# We now need a list of every case that a true working can reach. Collecting them from workings
# would be sampling again. We use **induction**: list the first cases, and make sure that
# whatever can follow a listed case is listed too. Then no working can ever leave the list.
#
# A sum has two rules. After a carry, write the last digit of a + b + carry. After that digit,
# write the next carry, or stop if both operands have run out. When we move on to a new place we
# know nothing of its digits, so we list them all.
#
# > **Predict.** After a carry, a case is (carry, a, b). After a digit, it is (digit, carry, a,
# > b). How many of each will be listed?

# %%
SQUARE = [*range(10), None]  # None is a blank


def new_place(carry):
    return [("carry", carry, a, b) for a in SQUARE for b in SQUARE]


def can_follow(case):
    field, *_, carry, a, b = case
    total = (a or 0) + (b or 0) + carry
    if field == "carry":
        return [("sum", total % 10, carry, a, b)]  # the same squares stay in sight
    return [] if a is None and b is None else new_place(total // 10)


listed, waiting = set(), new_place(0)
while waiting:
    if (case := waiting.pop()) not in listed:
        listed.add(case)
        waiting += can_follow(case)
counts = {field: sum(case[0] == field for case in listed) for field in ("carry", "sum")}
print(counts, "with carries of", {case[-3] for case in listed})
assert counts == {"carry": 2 * 11 * 11, "sum": 2 * 11 * 11}

# %% [markdown]
# There are 242 of each. The digit adds no cases, since it follows from the other three. Nor did
# we say that a carry is 0 or 1: the search found that nothing else can arise. A fact that every
# step preserves is an **invariant**. A list may safely hold some cases that no working reaches.
# It must only miss none.
#
# Now suppose that the model writes the rule's token in every listed case. Its first case is
# listed, so its first token is right. If all its tokens so far are right, then its text is the
# start of a true working, so its case is listed, and so its next token is right. That is the
# whole proof, and the length appears nowhere in it.
#
# `prove` makes such a list for all five operations, and shows the model every case.

# %%
proof = model.prove()
for name in ("carry", "sum", "tens", "total"):
    part = proof.by_field()[name]
    print(f"after {name:6}{part.count:7,} cases, on", *part.cases[0].squares)
print(f"in all: {proof.count:,} cases, of which {proof.wrong} are wrong")
assert proof.holds and model.ask("22-222222222222222222").correct

# %% [markdown]
# ## Margins
#
# Another computer may add numbers in another order, and round them differently. If two logits
# were almost level, it might choose the other token. So for each case we measure the
# **margin**: the right token's logit, less the highest of the others. To see how much rounding
# matters, we work out one text's logits in float32, and again in float64.
#
# > **Predict.** Float32 keeps about seven digits, and the logits are around 10. How large a
# > margin would make you feel safe?

# %%
from tinyarith.model import transformer
from tinyarith.ops.table import REFERENCE

batch = model.encode("9876*5432")
precise = {name: w.astype(np.float64) for name, w in model.weights.items()}
exact, _ = transformer.forward(
    REFERENCE, model.config, precise, batch.tokens, places=batch.places
)
rounding = abs(model.logits(batch.tokens, batch.places) - exact).max()
print(f"rounding: {rounding:.0e}, least margin: {proof.least_margin:.2f}")
assert rounding < 1e-3 and proof.least_margin > 100 * rounding

# %%
figure, axes = panels()
axes.hist(np.concatenate(proof.margins), bins=60, log=True)
axes.axvspan(-3, 0, color="0.92")
axes.text(-1.5, 0.5, "wrong", ha="center", transform=axes.get_xaxis_transform())
axes.set(xlabel="margin", ylabel="cases", xlim=(-3, None))
show(figure, "margins")

# %% [markdown]
# Every case lies well clear of 0. `prove` asks for a margin of at least 0.01.

# %% [markdown]
# ## What is trusted
#
# Showing that a program meets its specification on every input is **verification**. It always
# rests on something, and an honest proof says what. Ours shows that the model, with greedy
# decoding, writes what the rules write. We trust these things:
#
# - The rules give the true answer, within the number of tokens that they are allowed. That is a
#   fact about school arithmetic, which [the manual](../docs/length.md) shows by induction.
# - The code is right that lays out the squares, lists the cases and reads off the answer. It is
#   tested, and not proved. So are NumPy and the computer.
# - Rounding stays far below the margin. We measured that, and did not derive a bound.
#
# There is one more thing to own up to. Training has two stages. The first learns from short
# workings, and closes the mask. The last *trains on the list of cases*, and most on those that
# are wrong, until none is. By lesson 14's standards that is training on the test set.
#
# It does the proof no harm, since the list is no sample, and there is nothing outside it to be
# wrong about. But the result is a verified model, and no evidence of generalisation. For that,
# look at how many cases are wrong before the last stage begins.

# %% [markdown]
# ## Your own adder
#
# A method is declared in a small file. It names its fields, and the mark that starts a row of
# them. Then it gives a rule for what follows each field. A rule is handed the last token and
# the squares that it names. A blank square counts as 0.

# %%
ADDER = """
from tinyarith.methods import BLANK, END, EQUALS, A, B, Field, Mark, Method, Operation

CARRY, SUM = Field("carry", holds=range(2)), Field("sum")
PLUS = Mark("plus", symbol="+", cells=[CARRY, SUM], says="a + b")
ADDITION = Operation(
    "+",
    value=lambda a, b: a + b,  # only marks the model's answers
    read=lambda rows: rows[-1][SUM],  # may pick digits out, and may not compute
    most_tokens=lambda n, m: 2 * max(n, m) + 4,  # for operands of n and m digits
)
METHOD = Method([ADDITION], [PLUS])

@METHOD.rule(EQUALS)
def first_mark(equals):
    return "+"

@METHOD.rule(PLUS)
def first_carry(mark):
    return 0

@METHOD.rule(CARRY, A, B)
def digit_of_sum(carry, a, b):
    return (a + b + carry) % 10

@METHOD.rule(SUM, CARRY, A, B)
def next_carry(digit, carry, a, b):
    return END if a is BLANK and b is BLANK else (a + b + carry) // 10
"""

# %% [markdown]
# The rules write the training text and the list of cases. They are not run when the model
# chooses a token. Training takes about ten seconds, and stops once the proof holds.
#
# > **Predict.** The model starts with every near square in sight. Which will it keep for the
# > token after a carry?

# %%
import tempfile
from pathlib import Path

from tinyarith.methods.decoding import sight_of


def recipe_for(source):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "adder.py")
        file.write_text(source, "utf-8")
        size = dict(width=32, heads=4, batch_size=96, max_steps=1440)
        return tinyarith.make_recipe("method", format=str(file), **size)


log = []
adder = tinyarith.fit(recipe_for(ADDER), callback=log.append, device="cpu", progress=False)
squares = {row["step"]: row["squares"] for row in log if "squares" in row}
wrong = {row["step"]: row["wrong_cases"] for row in log if "wrong_cases" in row}
print("squares read:", *squares.values())
print("wrong cases: ", *wrong.values())
sight = sight_of(adder.task.format.method, adder.weights["blocks.0.attn.mask"])
reads = {str(own): [str(square) for square in others] for own, *others in sight}
print("after a carry it reads", *reads["carry"])
assert {"a", "b"} <= set(reads["carry"])

mine = adder.prove()
print(f"proved: {mine.holds}, in {mine.count} cases. The least margin: {mine.least_margin:.2f}")
assert mine.holds and squares[max(squares)] < squares[min(squares)]
assert adder.ask("9" * 1000 + "+1").answer == 10**1000

# %%
from matplotlib.ticker import MaxNLocator

figure, both = panels(2)
for axes, counted, label in zip(both, (squares, wrong), ("squares read", "wrong cases")):
    axes.plot(list(counted), list(counted.values()), "o-", clip_on=False)
    axes.set(xlabel="step", ylabel=label, ylim=(0, max(counted.values()) * 1.1 + 1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
both[0].set_title("first stage: short workings")
both[1].set_title("last stage: the list of cases")
show(figure, "two-stages")

# %% [markdown]
# It kept a and b, without which it could not add. It may keep the `=` or the operator, which
# never change and so add no cases: a head with nothing to do rests there. The first count of
# wrong cases is the state in which the first stage left it. The count may rise again on the way
# down, since mending one case can spoil another. Your adder is now right at every length.

# %% [markdown]
# ## Break it
#
# A check that cannot fail shows nothing, as lesson 6 found. So take one weight of the output
# head, which feeds the logit of the digit 7, and push it further and further. When a case goes
# wrong, `prove` searches for a real problem in which it matters.
#
# > **Predict.** When the proof first fails, how many cases will be wrong? How many sums?

# %%
broken = tinyarith.from_weights(adder.recipe, {n: w.copy() for n, w in adder.weights.items()})
for push in 0.05 * 1.2 ** np.arange(50):
    broken.weights["head"][0, 7] = adder.weights["head"][0, 7] + push
    if (failed := broken.prove()).counterexample:
        break
print(f"pushed by {push:.2f}: {failed.wrong} of {failed.count} cases are wrong. The worst:")
print(failed.wrong_cases[0])

reply = broken.ask(failed.counterexample)
sums = [f"{number(3)}+{number(3)}" for _ in range(200)]
score = sum(each.correct for each in broken.ask_many(sums))
print(
    f"It says that {failed.counterexample} is {reply.answer}. Of 200 sums, {score} are right."
)
assert not failed.holds and not reply.correct and adder.ask(failed.counterexample).correct
assert failed.wrong < failed.count / 4

# %% [markdown]
# Very few cases are wrong. Unless one of them is common, as the end of a sum is, nearly every
# sum is still right, and a small sample could pass the model. The proof cannot. It names the
# case, and a problem that you can check by hand. (An answer of `None` means that the working
# was too far out of shape to read.)

# %% [markdown]
# ## Take it with you
#
# - A sample can show that a model is wrong, and never that it is always right.
# - If each token depends on a few squares, the cases are finite, and induction covers every
#   length. A margin covers the rounding.
# - Say what a proof trusts. A model that trained on its cases is verified, and tells us nothing
#   of generalisation.
# - We could do this because we knew the rules. Nobody has such a list for a chatbot.
#
# The last command prints the adder's file, for you to copy and change.
#
#     tinyarith practice check my-ops local_attention
#     tinyarith prove
#     tinyarith examples --template method

# %% [markdown]
# ## Exercises
#
# 1. In a product, the token after the carry `tens` depends on that carry, on the multiplier and
#    on a digit of a. That allows 10 x 10 x 11 cases. How many does induction list, and what
#    invariant has it found?
# 2. Say that a model is wrong in just one case, which arises at one place in 200. How many
#    random sums of 3 digits would you need, to be 99% sure of meeting it? What if the mistake
#    needed the same pair of digits at 18 places running?
# 3. Change `read` so that it keeps only the last 1,000 digits of the sum, and give that method
#    your adder's weights. Does the proof hold? Is the model right?
# 4. Why does the model have only one block? What would a case be if it had two?
# 5. Declare a method that doubles a number, typed as `twice 57`. Its `Operation` needs
#    `operands=1`. Count its cases on paper, and then train it and prove it.
#
# When you have tried them, read [the solutions](solutions/25_a_proof.md).
