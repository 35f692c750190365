# %% [markdown]
# # Lesson 17: It was a language model all along
#
# Nothing that we built knows any arithmetic. It predicts the next token, and we happened to
# feed it sums. To prove it, we now train the very same model on ordinary text, and let it
# write. This takes a minute or so.
#
# Give it any UTF-8 text file of 5,000 characters or more. A whole book is best:
#
#     python lessons/17_a_language_model.py my_book.txt
#
# With no file, it reads the English of Python's own reference manual, which comes with Python.

# %%
import re
import tempfile
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, readers_text, show

begin(takes_text=True)

# %% [markdown]
# ## New text, new tokens
#
# As before, a token is one character. The vocabulary is whatever the text uses, and two special
# tokens that running text has no use for. To the package, a text file is one more task.

# %%
FILE = None  # in a notebook, put the path of your file here, in quotes

text = readers_text(FILE)
is_ours = text is None
if is_ours:
    paragraphs = [part for page in topics.values() for part in page.split("\n\n")]
    prose = [" ".join(part.split()) for part in paragraphs if re.match("[A-Z].{40}", part)]
    text = "\n".join(dict.fromkeys(prose))  # once each: the manual repeats whole pages
text = text[:2_000_000]  # more than a minute of training can read

T = 48
size = dict(layers=2, width=64, context=T, batch_size=20, max_steps=1500, learning_rate=6e-3)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "text.txt")
    path.write_text(text, "utf-8", newline="")
    recipe = tinyarith.make_recipe(task=path, eval_every=150, **size)
task, tokenizer = recipe.data, recipe.data.format.tokenizer
V = len(tokenizer)
print(f"{len(text):,} tokens, {V} in the vocabulary, starting {text[:50]!r}")

# %% [markdown]
# ## Windows
#
# A book is not made of separate problems, so we cut windows out of it at random. As in lesson
# 5, the targets are the inputs moved along by one. There is no prompt, and so no loss mask:
# every position counts. The length of a window, 48, is the model's **context length**: the
# furthest back that it can ever see.
#
# > **Predict.** We need held-out text. Why would it be a mistake to cut all possible windows,
# > and hold out a random tenth of them?

# %%
print(repr(text[1000 : 1000 + T]))
print(repr(text[1001 : 1001 + T]))

training, held_out = (np.array(tokenizer.encode(side)) for side in task.sides)
print(f"{len(training):,} tokens to train on, and then {len(held_out):,} held out")

# %% [markdown]
# Neighbouring windows have all but one character in common, so nearly every held-out window
# would have been trained on in all but name. It is the leak of lesson 14 again. We hold out the
# last tenth of the text in one piece, and no training window reaches into it. For the same
# reason we kept only one copy of each of the manual's paragraphs, which is called
# **deduplication**.

# %% [markdown]
# ## Something to beat
#
# There is no exact match here, since a sentence can go on in many good ways. The score is the
# loss itself, on held-out text. To know whether a loss is good, we need something simple to
# compare it with, a **baseline**. Knowing nothing costs $\log V$. Knowing only how common each
# character is costs less. (We add 1 to every count, so that an unseen character is not
# infinitely surprising.)
#
# A loss $L$ is easier to feel as $e^L$, called the **perplexity**. The model is as unsure as if
# it were choosing among that many equally likely tokens.

# %%
counts = np.bincount(training, minlength=V) + 1
by_counting = -np.log(counts / counts.sum())[held_out].mean()

for name, loss in (("knowing nothing", np.log(V)), ("counting characters", by_counting)):
    print(f"{name:20} loss {loss:.2f}, perplexity {np.exp(loss):.1f}")

# %% [markdown]
# ## The same model, the same loop
#
# `fit` runs the training loop of lesson 14. Only the batch and a few settings have changed.
#
# > **Predict.** After training, among how many characters will the model be hesitating?

# %%
curve = []


def note(row):
    if "held_out_loss" in row:
        curve.append((row["step"], row["train_loss"], row["held_out_loss"]))
        print("step {:4}: loss {:.2f} on training text, {:.2f} held out".format(*curve[-1]))


model = tinyarith.fit(recipe, callback=note, device="cpu", threads=1, progress=False)
print(f"held-out perplexity: {np.exp(curve[-1][2]):.1f}")
assert curve[-1][1] < curve[0][1]
if is_ours:  # your file could be anything, so we promise this only of ours
    assert curve[-1][1] < curve[-1][2] < by_counting - 0.7

# %%
figure, axes = panels()
steps, on_training, on_held_out = zip(*curve)
axes.plot(steps, on_training, ".-", label="training text")
axes.plot(steps, on_held_out, ".-", label="held-out text")
axes.axhline(by_counting, color="grey", linestyle=":", label="counting characters")
axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
axes.legend()
show(figure, "loss")

# %% [markdown]
# Both curves fall far below the baseline. On the manual, the held-out loss ends above the
# other, for two reasons. The model has read its training text several times over, and has begun
# to overfit. And the last tenth is about other subjects, with other words.
#
# That second reason can work either way. If your file ends with something easy, such as an
# index, its held-out loss may be the *lower* one, and nothing is wrong. So watch how the gap
# changes. With a short file, the held-out loss will turn and climb while the other still falls,
# as the model learns the file by heart.

# %% [markdown]
# ## Temperature
#
# For a sum there is one right token, so we took the best. For text, we can instead draw a token
# at random, with the probabilities that the softmax gives. This is **sampling**.
#
# One knob controls how daring it is. Divide the logits by a **temperature** before the softmax.
# Only their differences matter, so a low temperature widens the gaps, and a high one narrows
# them.
#
# > **Predict.** Logits (2, 1, 0) gave us probabilities (0.665, 0.245, 0.090). What will they be
# > at a temperature of 0.1? And at 100?

# %%
from tinyarith.ops.attention import softmax

logits = np.array([2.0, 1.0, 0.0])
for temperature in (0.1, 0.5, 1, 2, 100):
    print(f"temperature {temperature:3}:", softmax(logits / temperature))
assert softmax(logits / 0.1)[0] > 0.9999
assert np.allclose(softmax(logits / 100), 1 / 3, atol=0.01)

# %% [markdown]
# Near 0 it is the greedy choice, and when very high it is a fair die. Now the decoding loop of
# lesson 1, with that one change, which is what `generate` runs. When the text outgrows the
# context, the model sees only the end of it: 48 tokens at most.
#
# > **Predict.** What will go wrong at a very low temperature? And at a high one?

# %%
from tinyarith.evaluation.generation import generate


def words_of(text):
    return re.findall(r"\w+", text.lower())


known, real, different = set(words_of(task.sides[0])), {}, {}
for temperature in (0.05, 0.7, 2.0):
    writer = model.with_sampling(temperature)
    sample = generate(writer, task.sides[1][:T], max_tokens=240)[0].text
    words = words_of(sample)
    real[temperature] = sum(word in known for word in words) / max(len(words), 1)
    different[temperature] = len(set(words)) / max(len(words), 1)
    print(
        f"--- temperature {temperature}: {len(words)} words, {len(set(words))} different,",
        end=" ",
    )
    print(f"{real[temperature]:.0%} found in the training text")
    print(textwrap.fill("".join(c if c.isprintable() else " " for c in sample), 90))
if is_ours:
    assert different[0.05] < different[2.0] and real[0.7] > max(0.6, real[2.0])

# %% [markdown]
# When cold, it tends to fall into a rut, since the likeliest text is often a repeat. When hot,
# it draws unlikely characters, has to read them back, and loses the thread. In between it has
# the look of the original, with mostly real words and no sense. For so short a training, that
# is fair. With a larger model, `tinyarith train --task my_book.txt` does all of this, and
# `tinyarith generate` then samples from it.

# %% [markdown]
# ## Take it with you
#
# - The model, the loss and the optimiser know nothing about the task. The text is the task.
# - Judge a language model by its loss on held-out text, against something simple.
# - Temperature trades safety for variety.
#
# In PyTorch, the draw is `torch.multinomial(torch.softmax(logits / temperature, -1), 1)`.
#
# A chatbot starts as this same loop. It has tokens that are pieces of words, a far longer
# context, around a million times the weights, and a good part of all the text there is. That
# stage is **pretraining**. Then comes **fine-tuning**: more training, on conversations and on
# which replies were better. Its ops are close cousins of the ones that you derived.
#
# The lessons that follow lead there, starting with how PyTorch finds gradients for you.

# %% [markdown]
# ## Exercises
#
# 1. Build a stronger baseline: a bigram model, by counting which character follows which. What
#    is its held-out loss, and its perplexity? How much of our model's gain over counting single
#    characters does it account for?
# 2. Measure the held-out loss at each of the 48 positions of a window separately. Sketch the
#    curve first. What should it be at the first position? Would a context length of 480 help
#    this model much?
# 3. Score the held-out text with the logits divided by a temperature of 0.5, 1 and 2. Which has
#    the lowest loss? Why, then, do people usually sample at a temperature below 1?
#
# Try them before you open [the solutions](solutions/17_a_language_model.md).
#
# You have now met every op of our model. When all of yours pass, train a model on ops that are
# all your own:
#
#     tinyarith practice check my-ops
#     tinyarith train --ops my-ops
