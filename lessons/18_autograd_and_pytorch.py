# %% [markdown]
# # Lesson 18: Autograd, and PyTorch
#
# In lesson 12 we wrote `backward` by reading `forward` from the bottom up. That took care but
# no thought, so a program can do it. Such a program is called **autograd**, for automatic
# differentiation, and it is the heart of PyTorch. We shall write one in under 60 lines, and
# then meet the real thing.
#
# The last two parts use PyTorch if you have it (`pip install torch`). The rest runs without.

# %%
import numpy as np

from tinyarith.lesson import begin, check_gradient, panels, show

begin()

# %% [markdown]
# ## Remember what happened
#
# To go backward through a value, we need three things: the op that made it, that op's inputs,
# and what the op saved. So we wrap each array in an object that holds those three. Like
# PyTorch, we call it a **tensor**.
#
# An op is anything with a `forward` and a `backward`, as all of ours are. `call` unwraps the
# tensors among its arguments, runs the op, and wraps the result. Python turns `a + b` into
# `a.__add__(b)`, which lets us keep the usual signs.

# %%
from tinyarith.ops import linear


class Tensor:
    def __init__(self, value, op=None, inputs=(), saved=None):
        self.value, self.grad = value, 0
        self.op, self.inputs, self.saved = op, inputs, saved

    def __add__(self, other):
        return call(add, self, other)

    def __mul__(self, other):
        return call(multiply, self, other)

    def __matmul__(self, weight):
        return call(linear, self, weight)


def call(op, *arguments):
    y, saved = op.forward(*(x.value if isinstance(x, Tensor) else x for x in arguments))
    return Tensor(y, op, [x for x in arguments if isinstance(x, Tensor)], saved)


class add:
    def forward(a, b):
        return a + b, None

    def backward(dy, saved):
        return dy, dy


class multiply:
    def forward(a, b):
        return a * b, (a, b)

    def backward(dy, saved):
        a, b = saved
        return dy * b, dy * a


# %% [markdown]
# Each tensor points to its inputs, and they point to theirs. Together they make the
# **computation graph**. A tensor that no op made, such as a weight, is a **leaf**.
#
# > **Predict.** Take $y = x \cdot x + x$ at $x = 3$. How many different tensors are in its
# > graph? How many routes lead from $y$ down to $x$?


# %%
def describe(tensor, depth=0):
    print("    " * depth + f"{tensor.op.__name__ if tensor.op else 'leaf'} = {tensor.value}")
    for x in tensor.inputs:
        describe(x, depth + 1)


x = Tensor(3.0)
y = x * x + x
describe(y)
assert y.value == 12 and y.inputs[0].inputs == [x, x] and y.inputs[1] is x

# %% [markdown]
# Three tensors, and three routes: every `leaf` in that list is the same $x$.

# %% [markdown]
# ## A first try
#
# Hand a gradient to an op's `backward`, and pass each result on to the input that it belongs
# to. At a leaf, add up whatever arrives. By hand, the two routes through the product bring 3
# each and the direct one brings 1, which makes $2 x + 1 = 7$.


# %%
def hand_back(tensor, dy):
    dxs = tensor.op.backward(dy, tensor.saved)
    return zip(tensor.inputs, dxs if isinstance(dxs, tuple) else [dxs], strict=True)


def follow_every_route(tensor, dy=1.0):
    """Returns how many ops it went back through."""
    if tensor.op is None:
        tensor.grad += dy
        return 0
    return 1 + sum(follow_every_route(x, dx) for x, dx in hand_back(tensor, dy))


follow_every_route(y)
print("dy/dx =", x.grad)
assert x.grad == 7

# %% [markdown]
# Right. But a residual connection uses its input twice, and a model has many in a row. Here is
# the smallest model of that: `y = y + y`, again and again.
#
# > **Predict.** With 16 such additions, how many times will an op's `backward` be called?

# %%
y = x = Tensor(1.0)
for _ in range(16):
    y = y + y

calls = follow_every_route(y)
print(f"dy/dx = {x.grad:,.0f}, after {calls:,} calls")
assert x.grad == 2**16 and calls == 2**16 - 1

# %% [markdown]
# The answer is right, and it took 65,535 calls for 16 ops. Every fork doubles the routes, and a
# model of 30 blocks has 60 forks.

# %% [markdown]
# ## Wait for every use
#
# Lesson 12 did better because it *waited*. It added up the gradients from all the uses of a
# value, and only then went back through the op that made it, once. That gives the same answer,
# because a `backward` only multiplies `dy` by slopes. With a slope of 3, sending back 1 and
# then 2 gives 3 + 6, and sending back their sum gives the same 9.
#
# So we list the tensors in an order in which each comes after its inputs, a **topological
# order**, and walk the list from its end. Every op that used a tensor stands later in the list,
# so its gradient is complete by the time that we reach it. This is **reverse-mode** automatic
# differentiation: backpropagation, for any graph.


# %%
def in_order(tensor, listed):
    """`listed` is a dictionary, used as a set that keeps its order."""
    if tensor not in listed:
        for x in tensor.inputs:
            in_order(x, listed)
        listed[tensor] = None
    return listed


def backward(loss):
    waiting = {loss: 1.0}
    for tensor in reversed(in_order(loss, {})):
        dy = waiting.pop(tensor)
        if tensor.op is None:
            tensor.grad += dy
        else:
            for x, dx in hand_back(tensor, dy):
                waiting[x] = waiting.get(x, 0) + dx


# %% [markdown]
# That is the whole of our autograd. Now we run it on the same 16 additions.
#
# > **Predict.** The true slope is still 65,536. Read `backward` closely. What will `x.grad` be?

# %%
backward(y)
print(f"at once:        {x.grad:,.0f}")
assert x.grad == 2 * 2**16

x.grad = 0
backward(y)
print(f"after clearing: {x.grad:,.0f}, from {len(in_order(y, {})) - 1} calls")
assert x.grad == 2**16

# %% [markdown]
# Twice too large, because the first try's answer was still in there. Leaves add up their
# gradients across calls, on purpose: a batch that is too large for memory can then be run in
# pieces, which is **gradient accumulation**. The price is that every training step must clear
# them. PyTorch is the same, and forgetting its `zero_grad()` is a classic bug.

# %% [markdown]
# ## A transformer with no backward pass
#
# Here is the model of lesson 12 once more, forward only. The package's `cross_entropy` also
# returns each token's loss, so a small op picks out the total.

# %%
from tinyarith.ops import attention, embedding, gelu, layer_norm, learned_positions
from tinyarith.ops import cross_entropy as both_losses


class cross_entropy:
    backward = both_losses.backward

    def forward(logits, targets, loss_weights):
        losses, saved = both_losses.forward(logits, targets, loss_weights)
        return losses.loss, saved


def loss_of(w, batch, layers=2):
    def norm(name, x):
        return call(layer_norm, x, w[name + ".gain"], w[name + ".bias"])

    x = call(embedding, w["token_embedding"], batch.tokens)
    x = call(learned_positions, x, w["position_embedding"], 0)
    for b in (f"blocks.{layer}." for layer in range(layers)):
        qkv = norm(b + "attn_norm", x) @ w[b + "attn.qkv"]
        x = x + call(attention, qkv, 2, None, 0) @ w[b + "attn.out"]
        x = x + call(gelu, norm(b + "mlp_norm", x) @ w[b + "mlp.up"]) @ w[b + "mlp.down"]
    logits = norm("final_norm", x) @ w["head"]
    return call(cross_entropy, logits, batch.targets, batch.loss_weights)


# %% [markdown]
# We test it on 32 sums, in float64 and with noisy gains, against the backward pass that was
# written by hand.

# %%
from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.tokenizer import FIVE_OPS_TOKENIZER as tokenizer
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import initial_weights
from tinyarith.ops.table import REFERENCE
from tinyarith.training.step import loss_and_gradients

rng = np.random.default_rng(0)
texts = [f"{a:03}+{b:03}=" + f"{a + b:04}"[::-1] for a, b in rng.integers(1000, size=(32, 2))]
lines = np.array([tokenizer.encode(text) for text in texts])
mask = np.tile(np.arange(11) >= 7, (32, 1))
batch = MicroBatch(lines[:, :-1], lines[:, 1:], mask / mask.sum())

config = ModelConfig(17, max_length=12, layers=2, width=16, heads=2)
start = {n: x + 0.1 * rng.normal(size=x.shape) for n, x in initial_weights(config, rng).items()}
w = {name: Tensor(x.copy()) for name, x in start.items()}

loss = loss_of(w, batch)
backward(loss)
_, by_hand = loss_and_gradients(REFERENCE, config, start, batch)
assert all(np.allclose(w[name].grad, by_hand[name]) for name in w)
print(f"loss {loss.value:.6f}, and all {len(w)} gradients agree with the hand-written ones")

gain = w["blocks.0.attn_norm.gain"]
check_gradient("dgain", gain.grad, lambda: loss_of(w, batch).value, gain.value)

# %%
figure, axes = panels(1, 8, 5.6)
names = {tensor: name.removeprefix("blocks.0.") for name, tensor in w.items()}
made = [tensor for tensor in in_order(loss_of(w, batch, layers=1), {}) if tensor.op]
for row, tensor in enumerate(made):
    label = tensor.op.__name__.split(".")[-1]
    axes.text(0, row, label, ha="center", va="center", bbox={"facecolor": "#dbe9f6", "pad": 2})
    leaves = ", ".join(names[x] for x in tensor.inputs if x in names)
    axes.text(-1.2, row, leaves, ha="right", va="center", color="C1")
    for above in (made.index(x) for x in tensor.inputs if x.op):
        curve = 0 if above == row - 1 else 0.6
        arrow = {"arrowstyle": "->", "connectionstyle": f"arc3,rad={curve}"}
        across, gap = (0.9, 0) if curve else (0, 0.2)
        axes.annotate("", (across, above + gap), (across, row - gap), arrowprops=arrow)
axes.set(xlim=(-5, 3), ylim=(len(made), -1), title="The graph of a model with one block")
axes.axis("off")
show(figure, "graph")

# %% [markdown]
# Nobody drew that graph: running the forward pass left it behind. The leaves are on the left.
# The arrows show the way of the gradients, and the two long ones are the residual connections.
#
# The graph has a cost. It keeps every activation alive until the backward pass has used it.
#
# > **Predict.** For this batch of 32 short lines, which takes more memory: the weights, or the
# > outputs of the ops?

# %%
in_weights = sum(tensor.value.size for tensor in w.values())
in_outputs = sum(tensor.value.size for tensor in in_order(loss, {}) if tensor.op)
print(f"{in_weights:,} numbers in the weights, and {in_outputs:,} in the outputs")
assert in_outputs > 25 * in_weights

# %% [markdown]
# The outputs, about 30 times over, and that leaves out what the ops saved besides. They grow
# with the batch, and the weights do not. This is why training needs so much more memory than
# inference, and why PyTorch has `torch.no_grad()`, under which it records no graph.
#
# Now we train: clear the gradients, go forward, go backward, update. To keep it short we use
# the same batch 60 times.

# %%
from tinyarith.optim import adamw

m, v = ({name: np.zeros_like(x) for name, x in start.items()} for _ in range(2))
our_curve = []
for step in range(1, 61):
    for tensor in w.values():
        tensor.grad = 0
    loss = loss_of(w, batch)
    backward(loss)
    settings = adamw.Settings(step, 0.01, 0.9, 0.98, 1e-8, 0.1)
    for name, tensor in w.items():
        adamw.update(tensor.value, tensor.grad, m[name], v[name], settings)
    our_curve.append(loss.value)

print(f"the loss went from {our_curve[0]:.6f} to {our_curve[-1]:.6f}")
assert our_curve[-1] < our_curve[0] / 10

# %% [markdown]
# ## The same model in PyTorch
#
# PyTorch is our `Tensor`, with thousands of ops and GPU kernels for them. What we called `op`
# it calls `grad_fn`, and a leaf that wants a gradient has `requires_grad=True`.
#
# The one new idea is the **module**: an object that holds some weights and has a `forward`.
# `nn.Linear` makes its own matrix, and a module collects the weights of the modules inside it,
# under dotted names like ours. You have written every op that appears below.

# %%
try:
    import torch
    from torch import nn
    from torch.nn import functional as F
except ImportError:
    torch = None
    print("PyTorch is not installed, so its cells do nothing. They are still worth reading.")

if torch:

    class Attention(nn.Module):
        def __init__(self, C, H):
            super().__init__()
            self.H = H
            self.qkv, self.out = nn.Linear(C, 3 * C, bias=False), nn.Linear(C, C, bias=False)

        def forward(self, x):
            B, T, C = x.shape
            q, k, v = self.qkv(x).view(B, T, 3, self.H, -1).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # (B, H, T, D)
            return self.out(mixed.transpose(1, 2).reshape(B, T, C))

    class MLP(nn.Module):
        def __init__(self, C):
            super().__init__()
            self.up = nn.Linear(C, 4 * C, bias=False)
            self.down = nn.Linear(4 * C, C, bias=False)

        def forward(self, x):
            return self.down(F.gelu(self.up(x), approximate="tanh"))

    class Block(nn.Module):
        def __init__(self, C, H):
            super().__init__()
            self.attn_norm, self.attn = nn.LayerNorm(C, eps=1e-6), Attention(C, H)
            self.mlp_norm, self.mlp = nn.LayerNorm(C, eps=1e-6), MLP(C)

        def forward(self, x):
            x = x + self.attn(self.attn_norm(x))
            return x + self.mlp(self.mlp_norm(x))

    class GPT(nn.Module):
        def __init__(self, V, T, C, H, layers):
            super().__init__()
            self.token_embedding = nn.Embedding(V, C)
            self.position_embedding = nn.Embedding(T, C)
            self.blocks = nn.Sequential(*(Block(C, H) for _ in range(layers)))
            self.final_norm, self.head = nn.LayerNorm(C, eps=1e-6), nn.Linear(C, V, bias=False)

        def forward(self, ids):
            x = self.token_embedding(ids) + self.position_embedding(torch.arange(ids.shape[1]))
            return self.head(self.final_norm(self.blocks(x)))


# %% [markdown]
# To compare, we give it our starting weights. There is one trap: `nn.Linear` stores its matrix
# as (outputs, inputs), the transpose of ours. A wrong shape is refused, but a square matrix
# would load the wrong way round without a word. And in place of a loss mask, PyTorch skips
# every target that is -100.

# %%
from tinyarith.model.weights import is_matrix


def in_their_form(arrays):
    renamed = {}
    for name, x in arrays.items():
        theirs = name if name.endswith(".bias") else name.removesuffix(".gain") + ".weight"
        renamed[theirs] = torch.tensor(x.T if is_matrix(name) else x)
    return renamed


if torch:
    torch.set_num_threads(1)
    model = GPT(V=17, T=12, C=16, H=2, layers=2).double()
    model.load_state_dict(in_their_form(start))
    ids, targets = torch.tensor(batch.tokens), torch.tensor(np.where(mask, batch.targets, -100))

    their_loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())
    their_loss.backward()
    ours = in_their_form(by_hand)
    gap = max((x.grad - ours[name]).abs().max().item() for name, x in model.named_parameters())
    print(f"loss {their_loss.item():.6f}, and the largest gap in any gradient is {gap:.0e}")
    assert gap < 1e-10

# %% [markdown]
# ## The same training in PyTorch
#
# With PyTorch installed, the last cell prints the same loss as ours, and finds no gradient that
# differs from ours by as much as 1e-10. Last comes the loop that you will find in nearly every
# PyTorch program.
#
# > **Predict.** It has our weights, our batch and our settings. After 60 steps, how far apart
# > will the two losses be?

# %%
their_curve = []
if torch:
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, (0.9, 0.98), 1e-8, weight_decay=0.1)
    for _ in range(60):
        optimizer.zero_grad()
        their_loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())
        their_loss.backward()
        optimizer.step()
        their_curve.append(their_loss.item())

    print(f"the loss went from {their_curve[0]:.6f} to {their_curve[-1]:.6f}")
    assert np.allclose(their_curve, our_curve, rtol=0, atol=1e-7)

# %%
figure, axes = panels()
axes.plot(range(1, 61), our_curve, label="our autograd")
if torch:
    axes.plot(range(1, 61), their_curve, ".", label="PyTorch")
axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
axes.legend()
show(figure, "two-curves")

# %% [markdown]
# Where PyTorch runs, the two agree to six decimal places at every step. It does what you did.

# %% [markdown]
# ## Take it with you
#
# - Autograd records each op as it runs, and then calls their backward passes in reverse order.
# - It adds up all the uses of a value before going on, so each op is visited once.
# - Somebody still derives the backward pass of each op. Autograd only joins them.
# - Gradients pile up until you clear them, and the graph holds on to every activation.
#
# This writes any model of ours as a PyTorch file, with its weights:
#
#     tinyarith export --checkpoint exact --out exported

# %% [markdown]
# ## Exercises
#
# 1. Our `add` is wrong when its inputs have different shapes, as when a bias of shape (C,) is
#    added to (B, T, C). What shape of gradient does the bias get? Mend `add`, and check it.
# 2. Write `detach(x)`, which has the value of `x` and passes no gradient back. It needs no new
#    op. What slope does autograd then report for `x * detach(x)` at 3, and what would nudging
#    `x` say?
# 3. Compute `y = a * b` on arrays, then double `a.value` in place, and then call `backward(y)`.
#    Which gradient is wrong, and why does nothing complain? How could autograd notice?
# 4. **Gradient checkpointing** trades time for memory. Write an op that wraps a function of one
#    tensor, saves only that input, and runs the function again in its `backward`. If each of
#    $n$ blocks holds about as much as its input, how many should one such op wrap?
#
# When you have tried them, read [the solutions](solutions/18_autograd_and_pytorch.md).
