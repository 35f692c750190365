# %% [markdown]
# # Lesson 24: BPE, and a real language model
#
# One piece still stands between our code and a chatbot: its tokenizer. We shall build that,
# then load a published model and run it on the ops that you derived. Last, we set it some
# products, against a model of ours that is nearly 900 times smaller.
#
# The parts from "A real tokenizer" on need a download of 270 MB. Without it their cells do
# nothing, so the text quotes what they print. To get it:
#
#     pip install tokenizers
#     hf download HuggingFaceTB/SmolLM2-135M-Instruct --include "*.json" --include "model.*"

# %%
import re
from collections import Counter
from itertools import pairwise

import numpy as np

import tinyarith
from tinyarith.lesson import begin, panels, show

begin()

# %% [markdown]
# ## Between letters and words
#
# With a token for each character, as in lesson 17, texts are long, and attention costs the
# square of the length. With a token for each word, there is always a word that we lack.
#
# **Byte-pair encoding** (BPE) finds a middle way. Start from the 256 bytes, in which any text
# can be spelled. Find the commonest pair of neighbouring tokens, and **merge** it into a new
# token. Repeat until the vocabulary is as large as you want.
#
# First we cut the text into words, each with the space in front of it, and merge only inside
# them. That is **pre-tokenisation**. It also lets us handle each different word just once.
#
# > **Predict.** Take " low low low lower newer". Count the pairs. How many merges until " low"
# > is one token? Which pair is merged next?


# %%
def words_of(text):
    """Each word is a tuple of tokens, and each token is some bytes."""
    words = re.findall(r" ?\w+| ?[^\w\s]+|\s+", text)
    return [tuple(bytes([byte]) for byte in word.encode()) for word in words]


def merged(word, pair):
    tokens = []
    for token in word:
        if tokens and (tokens[-1], token) == pair:
            tokens[-1] += token
        else:
            tokens.append(token)
    return tuple(tokens)


def learn_merges(text, count):
    words, merges = Counter(words_of(text)), []
    for _ in range(count):
        pairs = Counter()
        for word, times in words.items():
            for pair in pairwise(word):
                pairs[pair] += times
        merges.append(best := max(pairs, key=pairs.get))
        words = {merged(w, best) if best[0] in w else w: times for w, times in words.items()}
    return merges


merges = learn_merges(" low low low lower newer", 4)
print(merges)
assert [a + b for a, b in merges] == [b" l", b" lo", b" low", b"er"]

# %% [markdown]
# Three, and then `er`, which occurs twice. The list of merges is the whole tokenizer. To encode
# new text, we make the same merges, earliest first.
#
# > **Predict.** How will it cut " lowest", which it has never seen? And " slower"?


# %%
def merge_all(word, ranks):
    while known := [pair for pair in pairwise(word) if pair in ranks]:
        word = merged(word, min(known, key=ranks.get))
    return word


def encode(text, merges):
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    return [token for word in words_of(text) for token in merge_all(word, ranks)]


def spelled(tokens):
    return "|".join(token.decode("ascii", "backslashreplace") for token in tokens)


for text in (" lowest", " slower", " caf\u00e9"):
    print(spelled(encode(text, merges)))
    assert b"".join(encode(text, merges)).decode() == text
assert len(encode(" lowest", merges)) == 4 and len(encode(" slower", merges)) == 6

# %% [markdown]
# The "low" in " slower" has no space in front, so it is not found. Nothing is ever unknown: the
# accented letter of the last word is just two bytes.

# %% [markdown]
# ## On real text
#
# Python comes with its own reference manual. We learn 300 merges from one stretch of that, and
# try them on another.
#
# > **Predict.** Which merges will come first? How many bytes will a token hold after 300?

# %%
from pydoc_data.topics import topics

manual = " ".join(" ".join(topics.values()).split())
learned_from, unseen = manual[:60_000], manual[-8000:]
merges = learn_merges(learned_from, 300)
print("first:", spelled(a + b for a, b in merges[:12]))
print("last: ", spelled(a + b for a, b in merges[-8:]))

counts = [0, 10, 30, 100, 200, 300]
sizes = [len(unseen.encode()) / len(encode(unseen, merges[:count])) for count in counts]
print(f"bytes in a token: {sizes[-1]:.1f}")
for text in ("The value of the expression is an object.", "Wombats dig burrows by moonlight."):
    print(spelled(encode(text, merges)))
assert sizes == sorted(sizes) and 1.7 < sizes[-1] < 3

# %%
figure, axes = panels()
axes.plot(counts, sizes, "o-")
axes.set(xlabel="merges", ylabel="bytes in a token, on unseen text")
show(figure, "compression")

# %% [markdown]
# The commonest scraps of English come first, and a token ends up holding about two bytes. Words
# of the manual become whole tokens, while wombats are spelled out. A tokenizer is fitted to its
# data, like any model, and text of another kind costs more tokens.
#
# What does it make of numbers? Here is a text of years and of round prices.
#
# > **Predict.** Will numbers of four digits all be cut in the same way?

# %%
rng = np.random.default_rng(0)
numbers = [*rng.integers(1980, 2025, 300), *50 * rng.integers(1, 100, 300)]
number_merges = learn_merges("".join(f" {number}" for number in numbers), 30)

cuts = [encode(f" {number}", number_merges) for number in (1999, 2000, 2001, 2150, 3141, 7386)]
print(*map(spelled, cuts), sep="    ")
assert len({len(cut) for cut in cuts}) >= 3

# %% [markdown]
# No. A number may be two tokens or five, and a digit's place tells you nothing of which token
# it is in. Recall from lesson 2 how much the format matters. GPT-2's tokenizer has this fault,
# and many later ones avoid it, by cutting numbers into single digits or groups of three before
# any merging.

# %% [markdown]
# ## A real tokenizer
#
# SmolLM2 is a small open model from Hugging Face, whose parameters we counted in lesson 20. Its
# `tokenizer.json` holds a list of merges, just like ours. In that list a space is spelled as
# another character, number 0x120, which we change back. If we have built the real thing, our
# `encode` with its list should cut a sentence exactly as its own library does.

# %%
import json
from pathlib import Path

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
try:
    import tokenizers  # noqa: F401
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(NAME, "model.safetensors")  # this never downloads
except ImportError:
    found = None

smol = tinyarith.load(Path(found).parent) if isinstance(found, str) else None
if smol:
    listed = json.loads((smol.folder / "tokenizer.json").read_text("utf-8"))["model"]["merges"]
    its_merges = [
        tuple(part.replace("\u0120", " ").encode() for part in pair.split(" "))
        for pair in listed
    ]
    text = "Wombats dig burrows by moonlight."
    ours, theirs = encode(text, its_merges), map(smol.token_text, smol.token_ids(text))
    print(f"{len(its_merges):,} merges: {spelled(ours)}")
    assert [token.decode() for token in ours] == list(theirs)
    print("and a number:", "|".join(map(smol.token_text, smol.token_ids("738 times 649"))))
else:
    print("SmolLM2 is not here, so its cells do nothing. See the top of the lesson.")

# %% [markdown]
# With the download, the two agree, and that cell prints:
#
#     48,900 merges: W|omb|ats| dig| burrows| by| moon|light|.
#     and a number: 7|3|8| times| |6|4|9
#
# With so many merges, common words are whole tokens. And this tokenizer gives each digit a
# token of its own, so we shall not be able to blame it for what follows.

# %% [markdown]
# ## A real model, on our ops
#
# SmolLM2 was first **pretrained**: it learned to predict the next token of a vast amount of
# text, just as in lesson 17. It was then **fine-tuned**, which is more of the same training, on
# conversations. A conversation is only text, with special tokens to mark who is speaking. The
# pattern is called a **chat template**.
#
# `tinyarith.load` did no more than put its weights in a dictionary, under our names. So we can
# hand them to the `decode` of lesson 12, with the table of readable ops.

# %%
from tinyarith.model.decoding import decode
from tinyarith.ops.table import REFERENCE


def chat(question):
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"


def complete(prompts, steps):
    """The prompts must have equal numbers of tokens."""
    ids = np.array([smol.token_ids(prompt) for prompt in prompts])
    written = decode(REFERENCE, smol.config, smol.weights, ids, steps).tokens
    return ["".join(map(smol.token_text, row)) for row in written]


if smol:
    print(f"{sum(x.size for x in smol.weights.values()):,} parameters")
    (reply,) = complete([chat("What is the capital of France?")], steps=7)
    print(reply)
    assert reply == "The capital of France is Paris."

# %% [markdown]
# With the download, that prints:
#
#     134,515,008 parameters
#     The capital of France is Paris.
#
# No PyTorch took part. That sentence came out of the embedding of lesson 3, the linear layer of
# lesson 4, the attention of lesson 9, the RoPE of lesson 11, and the RMSNorm and SwiGLU of
# lesson 20.

# %% [markdown]
# ## The contest
#
# Its opponent is `exact`, the model of lesson 1. We draw ten products each of one, two and
# three digits. The longer two kinds come from those that were held out from `exact`, and the
# times table is there to check that SmolLM2 understands the question. We begin its reply for
# it, up to the point where the number should come.
#
# > **Predict.** How many of each size will it get right? When it is wrong, what will its
# > answers look like?

# %%
from tinyarith.data.problems import Problem, Problems

small, contest = tinyarith.load("exact"), {}
for digits in (1, 2, 3):
    pairs = np.unique(rng.integers(max(2, 10 ** (digits - 1)), 10**digits, (2000, 2)), axis=0)
    drawn = Problems.of(Problem(a, "*", b) for a, b in rng.permutation(pairs).tolist())
    contest[digits] = list(drawn if digits == 1 else drawn[small.task.is_held_out(drawn)])[:10]

small_right = [sum(r.correct for r in small.ask_many(each)) for each in contest.values()]
print(f"exact, with {sum(x.size for x in small.weights.values()):,} parameters:", small_right)
assert small_right == [10, 10, 10]

smol_right = []
for digits, problems in contest.items() if smol else ():
    asked = [chat(f"What is {x.a} times {x.b}?") + f"{x.a} * {x.b} = " for x in problems]
    replies = complete(asked, steps=2 * digits + 2)
    answers = [int(re.match(r"[\d,]*", reply)[0].replace(",", "") or 0) for reply in replies]
    smol_right.append(sum(x == problem.answer for x, problem in zip(answers, problems)))
    print(f"SmolLM2, {digits} by {digits} digits: {smol_right[-1]} of 10")
    for reply, x in list(zip(replies, problems))[:5]:
        print(f"    {x.a} * {x.b} is {x.answer}, and it wrote {reply.split('<|')[0]!r}")
assert not smol or (smol_right[0] >= 8 and smol_right[1] <= 5 and smol_right[2] == 0)

# %% [markdown]
# Our model gets all 30. Here are SmolLM2's scores and some of its replies, as that cell prints
# them with the download:
#
#     SmolLM2, 1 by 1 digits: 9 of 10
#         7 * 8 is 56, and it wrote '56.'
#     SmolLM2, 2 by 2 digits: 3 of 10
#         50 * 72 is 3600, and it wrote '3600.'
#         12 * 98 is 1176, and it wrote '1088.'
#     SmolLM2, 3 by 3 digits: 0 of 10
#         518 * 222 is 114996, and it wrote '127680.'
#         175 * 927 is 162225, and it wrote '175 * 927'
#
# So it does understand the question, and mostly knows its times table. Beyond that it writes
# numbers that look plausible and are wrong, with no sign of doubt. Now and then it only repeats
# the question, which we mark wrong too.
#
# You can explain this. We made it answer at once, leading digit first, which is lesson 2's
# worst format: the first digit depends on every carry, and there is no paper to work on. Our
# model writes out its partial products, and spent all its training on doing so.
#
# So this is no ranking of the two. Ours cannot name a capital city, and the largest models
# multiply far better than SmolLM2, especially when they write out their working. The point is
# that size is not the only thing that decides what a model can do. The data and the format
# decide too, and a fluent answer is no sign of a right one.

# %% [markdown]
# ## Take it with you
#
# - BPE merges the commonest pair of tokens, again and again, starting from bytes.
# - A chatbot is a next-token predictor, pretrained on text and fine-tuned on conversations.
# - It is made of the ops that you have derived. There is nothing else inside.
#
# With the transformers library, `AutoModelForCausalLM.from_pretrained(NAME)` loads the same
# model, and `AutoTokenizer` its tokenizer.
#
# Lesson 25 returns to arithmetic, and proves a model right. And in [the capstone](capstone.md)
# you write a whole model, from its tokenizer to its decoding, in one file of your own.

# %% [markdown]
# ## Exercises
#
# 1. Why not skip the merges, and just take the longest token in the vocabulary that fits at
#    each point? Find two merges and a word of three letters for which the two ways differ.
#    Why would it harm a trained model to switch?
# 2. With 300 merges, compare the tokens of "the value" followed by " of", with those of "the
#    value " followed by "of". Why does a prompt that ends in a space often get a poor reply?
#    Why was it right for ours to end in one?
# 3. One model has a loss of 1.2 a token, with a token for each byte. Another has 2.0, with our
#    300 merges. Which predicts the text better? Find a measure that is fair to both.
# 4. Our contest changed the model, the data and the format all at once. Design experiments that
#    would tell how much of the gap is due to the format alone.
#
# When you have tried them, read [the solutions](solutions/24_bpe_and_a_pretrained_model.md).
