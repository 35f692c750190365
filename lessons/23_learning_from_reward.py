# %% [markdown]
# # Lesson 23: Learning from reward
#
# So far we have shown the model every token that it should write. That is **supervised
# learning**, and it needs someone who knows the working. Suppose that we can only *check* the
# final answer. The model must then try things, and do more of what worked. That is
# **reinforcement learning** (RL), and it is how chatbots are trained to reason. Its gradient
# turns out to be one that we already have.

# %%
import numpy as np

import tinyarith
from tinyarith.lesson import begin, check_gradient, panels, show

begin()

# %% [markdown]
# ## Sometimes right
#
# The shipped model `half-trained` multiplies three-digit numbers, and was stopped early. We let
# it sample eight workings of one problem, at temperature 1. It writes three partial products
# and then their sum, all units first. A working earns a **reward** of 1 if its final answer is
# right, and 0 if not.

# %%
from tinyarith.backends.cpu.table import FAST
from tinyarith.evaluation.sampling import Sampling
from tinyarith.model.decoding import decode

model = tinyarith.load("half-trained")
config, task, form = model.config, model.task, model.task.format


def attempt(w, problems, tries, rng):
    """Returns the lines of tokens, and their rewards in the shape (problems, tries)."""
    problems = problems[np.arange(len(problems)).repeat(tries)]
    (prompts,) = form.prompts(problems)
    written = decode(
        Sampling().table(FAST, rng), config, w, prompts.tokens, prompts.steps
    ).tokens
    answers = [form.read("*", form.tokenizer.decode(row)) for row in written]
    rewards = [answer == problem.answer for answer, problem in zip(answers, problems)]
    return np.hstack([prompts.tokens, written]), np.float32(rewards).reshape(-1, tries)


rng = np.random.default_rng(0)
lines, rewards = attempt(model.weights, task.gather([model.accept("352*917")]), 8, rng)
for line, reward in zip(lines, rewards[0]):
    print(form.tokenizer.decode(line), f"  reward {reward:.0f}")
assert 0 < rewards.sum() < 8

# %% [markdown]
# One whole attempt is called a **rollout**, and the model, as something that chooses, is the
# **policy**. The chance that at least one of $k$ rollouts is right is **pass@k**.
#
# > **Predict.** On held-out problems, one rollout is right a little over half the time. If
# > rollouts were like coin tosses, pass@8 would be over 99%. Is it?

# %%
held_out = model.held_out(300)


def pass_rates(w):
    _, rewards = attempt(w, held_out[:100], 8, np.random.default_rng(0))
    print(f"of 100 problems: pass@1 {rewards.mean():.0%}, pass@8 {rewards.max(1).mean():.0%}")
    return rewards.mean(), rewards.max(1).mean()


once, in_eight = pass_rates(model.weights)
assert 0.5 < once < 0.65 and once + 0.2 < in_eight < 0.95

# %% [markdown]
# No, since some problems are hard every time. Still, there is a wide gap between what the model
# *can* write and what it usually does. Reward can close that gap.

# %% [markdown]
# ## A gradient through a dice roll
#
# We want to raise the expected reward, $J$. But backpropagation cannot pass through the drawing
# of a token, or through the program that checks the answer.
#
# Shrink the problem to a single choice among three tokens. They have logits $z$, probabilities
# $p = \text{softmax}(z)$ and rewards $r$. The expected reward is
#
# $$J = p_1 \, r_1 + p_2 \, r_2 + p_3 \, r_3$$
#
# We find its slope along one logit, $z_k$, in three steps.
#
# **Step 1: only the probabilities move.** The rewards are fixed numbers, so
#
# $$\frac{\partial J}{\partial z_k} = \sum_i r_i \frac{\partial p_i}{\partial z_k}$$
#
# With three tokens we could add that up. A real model has far too many workings to try them
# all, so we need a form that can be estimated from a few draws.
#
# **Step 2: bring in a log.** The slope of $\log p$ along $p$ is $1 / p$. By the chain rule, the
# slope of $\log p_i$ along $z_k$ is therefore the slope of $p_i$, divided by $p_i$. Multiply
# both sides by $p_i$:
#
# $$\frac{\partial p_i}{\partial z_k} = p_i \frac{\partial \log p_i}{\partial z_k}$$
#
# **Step 3: put that into step 1.**
#
# $$
# \frac{\partial J}{\partial z_k} = \sum_i p_i \cdot r_i \frac{\partial \log p_i}{\partial z_k}
# $$
#
# Token $i$ is drawn with chance $p_i$, so a sum weighted by $p_i$ is a mean over draws. And the
# same holds for each of the three logits. So *draw a token, and multiply the gradient of its
# log probability by its reward*. On average, that is the true gradient. This is the **policy
# gradient**, or **REINFORCE**.
#
# We already know the gradient of $\log p_i$. Lesson 5's loss was $-\log p_i$, and its gradient
# was $p$ minus the one-hot row of token $i$. Change the sign: for the second token, it is
# $(0, 1, 0) - p$.
#
# > **Predict.** Take $p = (0.5, 0.25, 0.25)$ and $r = (0, 1, 1)$. What gradient does each of
# > the three possible draws give? What is their mean?

# %%
from tinyarith.ops.attention import softmax

p, r = np.array([0.5, 0.25, 0.25]), np.array([0.0, 1, 1])
z = np.log(p)

by_draw = r[:, None] * (np.eye(3) - p)
print(by_draw + 0, "mean:", p @ by_draw, sep="\n")
check_gradient("dz", p @ by_draw, lambda: softmax(z) @ r, z)

# %% [markdown]
# No one draw gives the true gradient, but their mean does. We never needed the slope of the
# reward.

# %% [markdown]
# ## Better than what?
#
# Add 10 to every reward. The best token is the same, and so is the true gradient. But now every
# draw, good or bad, gives a hard push towards itself.
#
# The cure is to take away a **baseline**, such as the mean reward. What is left is the
# **advantage**: how much better than usual this draw did.
#
# > **Predict.** Does taking away a constant change the mean of the estimates? Their spread?

# %%
spreads = {}
for name, factor in {"reward": r, "reward + 10": r + 10, "advantage": r - p @ r}.items():
    estimates = factor[:, None] * (np.eye(3) - p)
    spreads[name] = np.sqrt(p @ ((estimates - p @ estimates) ** 2).sum(-1))
    print(f"{name:12} mean {p @ estimates}   typical error of one draw {spreads[name]:.2f}")
    assert np.allclose(p @ estimates, p @ by_draw)
assert spreads["advantage"] < spreads["reward"] < spreads["reward + 10"] / 10

# %% [markdown]
# The mean stays. To see why, take a constant $b$ from every reward in step 1. That takes away
# $b$ times the sum of the slopes of the $p_i$. But the $p_i$ always add up to 1, so their
# slopes add up to 0, and nothing is taken away.
#
# The noise does change, and the advantage has the least of the three.

# %% [markdown]
# ## From one token to a working
#
# A working's probability is the product of its tokens' probabilities, so its log is their sum.
# Each token therefore gets the advantage of the whole working:
#
# $$\text{loss} = \text{mean}(\text{advantage} \cdot (-\log p(\text{token})))$$
#
# That is our usual cross-entropy. The targets are the tokens that the model itself wrote, and
# the loss weights are the advantages. A negative weight makes a token *less* likely.
#
# For a baseline, we sample a group of 8 workings of each problem, and take the group's mean
# reward. This is the core of **GRPO**, or group relative policy optimisation.
#
# > **Predict.** What are the advantages in a group with rewards (1, 0, 0, 0, 0, 0, 0, 1)? What
# > does a group teach if all eight are right? If all eight are wrong?

# %%
rewards = np.array([[1, 0, 0, 0, 0, 0, 0, 1], [1] * 8, [0] * 8])
print(rewards - rewards.mean(1, keepdims=True))

# %% [markdown]
# Nothing, in both cases, so we can leave such groups out. Only problems at the edge of the
# model's skill give a gradient. A model with random weights, which is never right, would never
# start. That is why RL comes after supervised training.
#
# Here is the whole loop. It draws training problems, and never sees a true working.

# %%
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.optim import adamw, schedule
from tinyarith.training.step import loss_and_gradients

PROMPT = len("^352*917=")


def reinforce(judge=lambda rewards, rng: rewards, steps=20):
    rng, history = np.random.default_rng(0), []
    w, m, v = ({name: x * keep for name, x in model.weights.items()} for keep in (1, 0, 0))
    for step in range(1, steps + 1):
        lines, rewards = attempt(w, task.draw(16, rng), 8, rng)
        judged = judge(rewards, rng)
        advantages = (judged - judged.mean(1, keepdims=True)).ravel()

        lines, advantages = lines[advantages != 0], advantages[advantages != 0]
        targets = lines[:, PROMPT:]
        loss_weights = np.tile(advantages[:, None], targets.shape[1]) / targets.size
        batch = MicroBatch(lines[:, :-1], targets, loss_weights, first=PROMPT - 1)
        result, grads = loss_and_gradients(FAST, config, w, batch)

        rate = schedule.learning_rate(step, 4e-4, 0, 3, steps)
        settings = adamw.Settings(step, rate, 0.9, 0.98, 1e-8, 0)
        for name in w:
            adamw.update(w[name], grads[name], m[name], v[name], settings)
        history.append((rewards.mean(), result.loss))
    return w, np.array(history)


# %% [markdown]
# We take just 20 steps. Perhaps any training on its own output would help this model, so we
# also run a control, with the rewards shuffled within each group.
#
# > **Predict.** What will happen to the greedy held-out score in each run? And to the loss?

# %%
runs = {
    "true rewards": reinforce(),
    "shuffled rewards": reinforce(lambda rewards, rng: rng.permuted(rewards, axis=1)),
}


def greedy_right(w):
    replies = tinyarith.from_weights(model.recipe, w).ask_many(held_out)
    return sum(reply.correct for reply in replies)


before, after = greedy_right(model.weights), {n: greedy_right(w) for n, (w, _) in runs.items()}
print(f"{'at the start':17}{before} of 300")
for name, (_, history) in runs.items():
    losses = f"{history[0, 1]:.3f} at first, {history[-1, 1]:.3f} at last"
    print(f"{name:17}{after[name]} of 300   loss {losses}")
assert after["true rewards"] > before + 25 and after["shuffled rewards"] < before

# %%
figure, (left, right) = panels(2, 10, 3.3)
for name, (_, history) in runs.items():
    left.plot(range(1, 21), history[:, 0], "o-", label=name)
    right.plot(range(1, 21), history[:, 1], "o-")
left.set(
    xlabel="step", ylabel="mean reward of the batch", ylim=(0, 1), xticks=[1, 5, 10, 15, 20]
)
right.set(xlabel="step", ylabel="loss", xticks=[1, 5, 10, 15, 20])
left.legend()
show(figure, "reward")

# %% [markdown]
# The true rewards help, and the shuffled ones do harm. The model was never told *which* token
# was wrong, which is the problem of **credit assignment**. The group helps with that. Its
# advantages add up to 0. So if all eight workings start with the same tokens, the pushes on
# those tokens cancel. Only from the first token at which they differ is anything learned.
#
# The loss stays near 0 in both runs, and does not show the progress. Its positive and negative
# weights nearly cancel, and it is only a device for getting the gradient. Watch the reward,
# which is noisy here as each step has just 16 problems.
#
# > **Predict.** Has the model only become more reliable, or has pass@8 risen too?

# %%
once_after, in_eight_after = pass_rates(runs["true rewards"][0])
print(f"before:          pass@1 {once:.0%}, pass@8 {in_eight:.0%}")
assert once_after > once + 0.08 and in_eight_after > in_eight

# %% [markdown]
# Both have risen. It now does more reliably what it could already do sometimes. And since every
# product is made of the same small steps, what it learned on some problems has brought others
# within reach.

# %% [markdown]
# ## What reward can and cannot do
#
# Reward is a thin signal: one bit for a whole working, where supervision gives every token. And
# this model was stopped while it was improving fast, so it is probably easy to help. In the
# [package's longer runs](../docs/sampling-and-reward.md#what-it-achieves), reward takes it to
# 95%, and supervised training takes it to 100% in the same time. RL is for when nobody has the
# workings.
#
# It also gives you just what you reward. Ours checks the final answer, so a working with two
# slips that cancel earns as much as a sound one. When a policy finds a way to earn the reward
# without doing the task, that is **reward hacking**.
#
# Full-size systems add three things to our loop.
#
# A **KL penalty** is a further term in the loss. It grows as the policy's probabilities move
# away from those of the model that it started from.
#
# **PPO** takes several steps on one costly batch of rollouts. For each token it works out the
# ratio of its probability now to its probability when it was drawn, and raises that ratio times
# the advantage. It clips the *ratio*, typically to between 0.8 and 1.2, wherever going further
# would be a gain. So a good token that has become 20% more likely gives no more gradient, and
# nor does a bad one that has become 20% less likely. This is not lesson 13's clipping, and it
# sets no hard limit on the update.
#
# And where no program can check an answer, a second network is trained on people's preferences
# to give the reward, which is **RLHF**.

# %% [markdown]
# ## Take it with you
#
# - The policy gradient is cross-entropy on the model's own samples, weighted by advantage.
# - A baseline changes the noise, and not the direction.
# - Only a mix of right and wrong teaches anything, so the model must start half able.
# - Judge a run by its reward and by held-out problems, and never by its loss.
#
# In PyTorch: `(F.cross_entropy(logits, tokens, reduction="none") * advantages).mean()`.
#
#     tinyarith ask "352*917" --checkpoint half-trained --tries 16
#     tinyarith train --preset reward --init-params half-trained

# %% [markdown]
# ## Exercises
#
# 1. A group's mean includes the rollout that is being judged, so it is not quite a constant.
#    For the three tokens above and groups of 2, work out the mean estimate exactly. By what
#    factor is it off? Does that matter under AdamW?
# 2. A problem is solved with chance $q$. What is the chance that a group of 8 teaches anything?
#    Work it out for 0.5, 0.99 and 0.001. How would you choose problems as training goes on?
# 3. To help a weak model, someone gives a reward of 1 whenever the true answer appears
#    *anywhere* in what it wrote, and lets it write as much as it likes. What is the best policy
#    that needs no multiplying? Design a partial reward that is harder to hack.
# 4. Another method keeps only the right rollouts, and trains on them as if they were true
#    workings. Which baseline is that? In a group that is all right, how does it differ from
#    ours?
#
# When you have tried them, read [the solutions](solutions/23_learning_from_reward.md).
