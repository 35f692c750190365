# %% [markdown]
# # Lesson 27: LoRA and fine-tuning
#
# In lesson 24, SmolLM2 knew the capital of France and could not multiply. Here we teach it to
# add on paper, on an ordinary CPU. To make that cheap we derive one more op, and try it on a
# small model of ours. Then we ask what the teaching cost.
#
# Tuning SmolLM2 takes minutes and a download, so this lesson does not run it. Its figures are
# quoted from one run, with [the commands that repeat it](../docs/fine-tuning.md).

# %%
from dataclasses import replace

import numpy as np

import tinyarith
from tinyarith.lesson import begin, check_gradient, panels, show

begin()

# %% [markdown]
# ## Where it starts
#
# Always score a model before you tune it. We asked SmolLM2 for 100 held-out sums of two
# four-digit numbers, let it write up to 64 tokens, and marked only the last number that it
# wrote.
#
# It got 1 right. It rambles, and we nearly always cut it off:
#
#     What is 9105 + 8879?
#     To add 9105 and 8879, we need to follow these steps:
#     1. Subtract 9105 from 8879: 8879 - 9105 = 1004
#
# So that score may blame its arithmetic for its manners. As a control we began each reply for
# it, with "9105 + 8879 = ", as in lesson 24. Then it got 13. That is the score to beat.
#
# Lesson 2 gives the cure, which is a scratchpad. We want it to write one column at a time,
# units first, with the carry:
#
#     What is 4783 + 1659?  ->  3+9+0=12, 8+5+1=14, 7+6+1=14, 4+1+1=6. So 6442
#
# Fine-tuning is lesson 14's training loop, begun from trained weights. As ever, the loss counts
# only the reply.

# %% [markdown]
# ## A small correction
#
# Training keeps four numbers for each weight: the weight, its gradient and AdamW's two moments.
# And every task that we tune for leaves us a whole new model to store.
#
# **LoRA**, for low-rank adaptation, leaves each matrix $W$ **frozen**, which means that it is
# never updated. It learns a correction instead, as the product of two thin matrices:
#
# $$y = x \, (W + A B)$$
#
# If $W$ has $m$ rows and $n$ columns, then $A$ is $m$ by $r$, and $B$ is $r$ by $n$. Every row
# of $AB$ is a mix of the $r$ rows of $B$, so we say that the correction has **rank** $r$. The
# pair is called an **adapter**. The bet is that a model which knows a great deal needs only a
# simple change.
#
# > **Predict.** SmolLM2 has 135 million weights. With rank 8, what share of that do we train?

# %%
matrices = [(576, 960), (576, 576), (576, 3072), (1536, 576)]  # in each of its 30 blocks
everything, adapters = 134_515_008, 30 * sum(8 * (m + n) for m, n in matrices)

print(f"adapters: {adapters:,} weights, or {adapters / everything:.1%}")
print(f"to train everything: {4 * 4 * everything / 1e9:.2f} GB")
print(f"to train adapters:   {4 * (everything + 4 * adapters) / 1e9:.2f} GB")
assert adapters == 2_027_520

# %% [markdown]
# About one in 66. An adapter grows with $m + n$, and a matrix with $m \times n$, so the wider
# the model, the more we save. These figures leave out the activations, which both ways need.

# %% [markdown]
# ## Its gradients
#
# We never form $AB$, since that is as large as $W$. We send $x$ down two paths, and add:
#
# $$h = x A, \qquad y = x W + h B$$
#
# That is three linear layers, and lesson 4 gave the rule for each. The gradient of a weight is
# its input, transposed, times the gradient of its output. The gradient of an input is the
# gradient of the output, times the weight transposed.
#
# **Step 1: through the second matrix.** Its input is $h$, and a sum hands $dy$ to each path.
#
# $$dB = h^T dy, \qquad dh = dy \, B^T$$
#
# **Step 2: through the first.** Its input is $x$, and its output is $h$.
#
# $$dA = x^T dh$$
#
# **Step 3: back to the input.** $x$ was used twice, so its two gradients add.
#
# $$dx = dy \, W^T + dh \, A^T$$
#
# > **Predict.** $W$ is frozen. Could we save more work by leaving $dy \, W^T$ out?


# %%
def lora_forward(x, A, B, W):
    h = x @ A
    return x @ W + h @ B, h


def lora_backward(dy, x, h, A, B, W):
    dh = dy @ B.T
    return dy @ W.T + dh @ A.T, x.T @ dh, h.T @ dy


rng = np.random.default_rng(0)
x, A, B, W, dy = map(rng.standard_normal, [(3, 5), (5, 2), (2, 4), (5, 4), (3, 4)])
dx, dA, dB = lora_backward(dy, x, lora_forward(x, A, B, W)[1], A, B, W)


def loss():
    return (lora_forward(x, A, B, W)[0] * dy).sum()


for name, derived, value in (("dx", dx, x), ("dA", dA, A), ("dB", dB, B)):
    check_gradient(name, derived, loss, value)
assert not np.allclose(dx, dy @ B.T @ A.T)

# %% [markdown]
# No. $W$ does not learn, but $x$ still acts through it, and the adapters of earlier blocks need
# to know how. A linear layer makes three large products: $y$, $dx$ and $dW$. LoRA drops only
# the last, so it saves a third of the arithmetic. Its great saving is memory.
#
# The tuned model should start as the model that we were given, so $AB$ must start at zero.
#
# > **Predict.** What happens if both $A$ and $B$ start at zero? And if only $B$ does?

# %%
for name, start in (("both", 0 * A), ("only B", A)):
    _, dA, dB = lora_backward(dy, x, x @ start, start, 0 * B, W)
    print(f"{name} at zero: the largest dA is {abs(dA).max():.1f}, and dB {abs(dB).max():.1f}")
    assert not dA.any() and dB.any() == (name == "only B")

# %% [markdown]
# Each one's gradient is multiplied by the other, so two zeros stay zero for ever. We start $A$
# at random and $B$ at zero. Then $B$ moves in the first step, and $A$ from the second.

# %% [markdown]
# ## On a model of ours
#
# The shipped model `half-trained`, from lesson 23, gets about two products in three right. We
# give it 100 more steps on its own task, in three ways. In a recipe, `lora=0` trains every
# weight.
#
# > **Predict.** Can a correction of rank 1 help at all?

# %%
base = tinyarith.load("half-trained", threads=1)
short = dict(max_steps=100, warmup_steps=10, batch_size=16, learning_rate=3e-3, eval_every=0)
short = replace(base.recipe, target_accuracy=None, **short)


def tune(rank):
    recipe = replace(short, lora=rank)
    return tinyarith.fit(
        recipe, init_params="half-trained", device="cpu", threads=1, progress=False
    )


def right(model):
    return model.evaluate(500).score.correct


models = {"untuned": base, "rank 1": tune(1), "rank 8": tune(8), "every weight": tune(0)}
scores = {name: right(model) for name, model in models.items()}
for name, model in models.items():
    moved = [
        w for key, w in model.weights.items() if not np.array_equal(w, base.weights.get(key))
    ]
    print(f"{name:>12}: {sum(w.size for w in moved):>7,} weights moved, {scores[name]} of 500")
assert min(scores["rank 1"], scores["rank 8"]) > scores["untuned"] + 25

# %%
figure, axes = panels()
axes.bar_label(axes.bar(list(scores), list(scores.values())))
axes.set(ylabel="held-out products right, of 500", ylim=(0, 530))
show(figure, "ranks")

# %% [markdown]
# It can. This model had nearly learned its task, and a small correction goes a long way. LoRA
# does less well when a model must learn something quite new.
#
# Once tuning is over, we can form $W + AB$ after all. That is called **merging**. It gives an
# ordinary model, which costs no more to run than the first one did. And since $W$ never
# changed, taking the adapters off gives the first model back exactly.

# %%
w = models["rank 8"].weights
plain = {name: w[name] for name in base.weights}
merged = {
    name: W + w[f"{name}.lora_a"] @ w[f"{name}.lora_b"] if f"{name}.lora_a" in w else W
    for name, W in plain.items()
}
tokens = base.encode("352*917").tokens
logits = tinyarith.from_weights(base.recipe, merged).logits(tokens)
gap = abs(logits - models["rank 8"].logits(tokens)).max()
print(f"merging changes no logit by more than {gap:.0e}")
assert gap < 1e-3 and all(np.array_equal(plain[name], base.weights[name]) for name in plain)

# %% [markdown]
# ## On SmolLM2
#
# We tuned it with rank 8, for 100 steps of 6 sums each. That took six minutes of CPU time, and
# the adapters fill a file of 8 MB. Here is the loss on each tenth batch, from the run's log.

# %%
losses = [2.114, 0.904, 0.304, 0.12, 0.094, 0.101, 0.046, 0.043, 0.026, 0.026, 0.021]

figure, axes = panels()
axes.semilogy([1, *range(10, 101, 10)], losses, "o-")
axes.set(xlabel="step", ylabel="loss on the reply", title="SmolLM2, as recorded")
show(figure, "smollm2")

# %% [markdown]
# > **Predict.** A loss of 0.02 sounds tiny. A reply has about 45 tokens. What share of the
# > replies will be wholly right?

# %%
print(f"the chance of sampling a whole right reply: {np.exp(-45 * losses[-1]):.0%}")

# %% [markdown]
# Small losses add up along a reply. Greedy decoding does better than sampling, since it needs
# only that the right token be the likeliest. On the same 100 held-out sums, the tuned model got
# 79 right, after seeing just 600 examples. It now writes:
#
#     What is 4783 + 1659?
#     3+9+0=12, 8+5+1=14, 7+6+1=14, 4+1+1=6. So 6442
#
# Our own models learn from hundreds of thousands of examples. This one did not start from
# nothing: it could already copy, and had met small sums in its pretraining.

# %% [markdown]
# ## What it forgot
#
# Before and after, we also asked it things that we never trained on. A reply counted as right
# if the answer stood anywhere in it. And we measured its loss on a paragraph of plain English.
#
# > **Predict.** We trained only 1.5% as many weights as it has, for 100 steps. Does it still
# > name the capital of France? Has it got better at sums of two digits?

# %% [markdown]
# Here is what we found.
#
#                             before      after
#     sums of four digits     13 of 100   79 of 100
#     sums of two digits       4 of 12     0 of 12
#     the times table          9 of 12     1 of 12
#     capital cities          12 of 12     1 of 12
#     loss on English          2.90        2.90
#
# No to both. These are two of its replies:
#
#     What is the capital of France?  ->  France, 1++++++++++++ (and so on)
#     What is 45 + 15?  ->  5+5+0=10, 5+5+1=11, 4+1+0=5, 5+1+0=6. So 651
#
# Losing an old skill while learning a new one is called **catastrophic forgetting**. Every
# reply in our data was a sum of four columns, so the simplest rule that fits is to answer
# everything in that way. Nothing in the loss spoke up for capitals, or for shorter numbers. A
# correction of low rank is quite large enough to do this.
#
# Now look at the last row. On plain text, outside a conversation, the model predicts as well as
# it did. That suggests that tuning changed how it replies, more than what it knows. Had we
# checked only that loss, we would have reported that nothing was lost.
#
# LoRA does give us a way back: take the adapters off, and the first model is there, untouched.

# %% [markdown]
# ## Take it with you
#
# - LoRA freezes $W$ and learns $W + AB$, where $A$ and $B$ are thin and $B$ starts at zero.
# - The gradient still passes through a frozen weight. LoRA saves much memory and some time.
# - Narrow data makes a narrow model. Score it before and after, on what you did not train too.
#
# With transformers, the PEFT library does this: `get_peft_model(model, LoraConfig(r=8))`. It
# also multiplies $AB$ by `lora_alpha / r`, which for us is 1.
#
# Write the op yourself, and have it marked:
#
#     tinyarith practice check my-ops lora

# %% [markdown]
# ## Exercises
#
# 1. Let $G = x^T dy$ be the gradient that $W$ would have had. Write $dA$ and $dB$ in terms of
#    $G$, and check them. Why does the op not compute them that way?
# 2. At what rank does an adapter have as many weights as its matrix, if that is 576 by 576?
# 3. Multiply every `lora_b` of the rank 8 model by 0, 0.5, 1 and 3, and score each. What do you
#    expect? How could such a factor help with forgetting?
# 4. You want SmolLM2 to learn our sums and still answer other questions as it did. What would
#    you add to the training file? How would you know that it had worked?
#
# When you have tried them, read [the solutions](solutions/27_lora_and_fine_tuning.md).
