# %% [markdown]
# # Lesson 16: From NumPy to a CUDA kernel
#
# Large models are trained on a **GPU**, a processor with thousands of simple workers in place
# of a few clever ones. The mathematics does not change at all. What changes is that we must say
# what *one* worker does, and care about where the numbers are kept.
#
# You need no GPU for this lesson. We shall act one out in Python, and run the real thing at the
# end only if you have one.

# %%
import numpy as np

from tinyarith.lesson import begin, heatmap, panels, show

begin()

# %% [markdown]
# ## Write the body, not the loop
#
# In NumPy, GELU is one formula on a whole array, with a loop hidden inside. No iteration of
# that loop needs any other, so they could all happen at once.
#
# A **kernel** is the body of such a loop. To **launch** it is to start many copies, called
# **threads**, which all run the same code. The only difference between them is that each is
# told its own number, and from that it works out which entry is its own.
#
# Threads come in equal **thread blocks** (nothing to do with a transformer's blocks). So a
# thread is told which block it is in, and its place in that block. Here is a pretend GPU. A
# real one promises nothing about the order in which threads run, so ours shuffles them.
#
# > **Predict.** We have 10 numbers, and blocks of 4 threads. How many blocks do we need? Which
# > entry belongs to thread 1 of block 2, counting from 0? What should thread 3 of that block
# > do?

# %%
import math

from tinyarith.ops import gelu

rng = np.random.default_rng(0)


def launch(kernel, blocks, block_size, *arguments):
    for number in rng.permutation(blocks * block_size):
        kernel(number // block_size, block_size, number % block_size, *arguments)


def gelu_kernel(block, block_size, thread, y, x, count):
    i = block * block_size + thread
    if i >= count:
        return
    inner = 0.7978845608 * (x[i] + 0.044715 * x[i] * x[i] * x[i])
    y[i] = x[i] * 0.5 * (1 + math.tanh(inner))


x, y = rng.normal(size=10), np.full(10, np.nan)
launch(gelu_kernel, math.ceil(10 / 4), 4, y, x, 10)
print(y)
assert np.allclose(y, gelu.forward(x)[0])

# %% [markdown]
# Three blocks, and entry $2 \times 4 + 1 = 9$. That makes 12 threads for 10 numbers, so the
# last two must do nothing. Without that `if`, Python would raise an error, but a GPU might
# quietly write over some other array. Notice also that a kernel returns nothing. It is handed
# the array to fill.

# %% [markdown]
# ## The same in CUDA
#
# **CUDA** is NVIDIA's dialect of C++ for writing kernels. Here is ours, line for line.
# `__global__` marks a kernel, `float*` is the address of an array of float32, and the three
# numbers arrive as `blockIdx.x`, `blockDim.x` and `threadIdx.x`. We keep it in a string, for
# later.

# %%
SOURCE = """
extern "C" __global__ void gelu_kernel(float* y, const float* x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float inner = 0.7978845608f * (x[i] + 0.044715f * x[i] * x[i] * x[i]);
    y[i] = x[i] * 0.5f * (1.0f + tanhf(inner));
}
"""

# %% [markdown]
# ## Why write a kernel at all?
#
# The library CuPy offers NumPy's functions on a GPU, and the package's readable ops are written
# to run on it unchanged. So why go to this trouble?
#
# Because a GPU computes far faster than it can fetch numbers from its memory. For a light op
# like GELU, the time is nearly all fetching and storing: it is **memory-bound**. And array code
# launches one kernel for each `*`, `+` or `tanh`, each of which reads whole arrays and writes a
# whole array. Let us count those trips in the package's `gelu.forward`, with an array that
# keeps a tally of what is done to it.
#
# > **Predict.** Our kernel reads `x` once and writes `y` once: two trips through memory. How
# > many does the array code make?

# %%
trips = []


class Tallied(np.ndarray):
    def __array_ufunc__(self, function, method, *inputs):  # NumPy calls this for each operation
        trips.append(sum(isinstance(each, np.ndarray) for each in inputs) + 1)  # reads, a write
        plain = [np.asarray(each) for each in inputs]
        return function(*plain).view(Tallied)


Tallied.__module__ = "numpy"  # the op asks an array which library it comes from
gelu.forward(x.view(Tallied))
print(len(trips), "launches, and", sum(trips), "trips through memory")
assert len(trips) > 5 and sum(trips) >= 10 * 2

# %% [markdown]
# About ten times as many. One kernel that does all the steps while the number stays in a
# register, the thread's own tiny store, is said to be **fused**. Fusing is most of what
# hand-written kernels are for.
#
# Matrix products are different. Each number that they fetch is used many times, so large ones
# are **compute-bound**, and the package leaves them to NVIDIA's own library, cuBLAS.

# %% [markdown]
# ## When threads must cooperate
#
# Layer norm needs the sum of a row, and then threads are no longer independent. The obvious
# plan is for each to add its number to a common total. But `total += x[i]` is really two
# actions, a read and then a write, and threads run at the same time.
#
# > **Predict.** Eight threads hold the numbers 1 to 8, whose sum is 36. All eight read the
# > total, and then all eight write. What is the total?

# %%
numbers, total = np.arange(1.0, 9.0), 0.0

seen = [total for thread in range(8)]  # every thread reads
for thread in rng.permutation(8):  # every thread writes, in some order
    total = seen[thread] + numbers[thread]

print("total:", total)
assert total in numbers and total != 36

# %% [markdown]
# It is the number of whichever thread wrote last. This is a **race condition**. You have met it
# before: it is the very bug of `dtable[ids] += dy` in lesson 3.
#
# Taking turns would be right, but slow. Better to add in pairs, which is called a **tree
# reduction**. A GPU runs its threads in groups of 32, called **warps**, whose members
# (**lanes**) can read each other's numbers directly. In each round, every lane adds the number
# of a partner, and the distance to the partner halves. In Python and in C, `lane ^ gap` flips
# one binary digit of the lane's number, so a gap of 4 pairs 0 with 4, 1 with 5 and so on.
#
# > **Predict.** How many rounds do 8 lanes need? And 32?


# %%
def sum_over(values):
    rounds, lanes, gap = [values], np.arange(len(values)), len(values) // 2
    while gap > 0:
        rounds.append(rounds[-1] + rounds[-1][lanes ^ gap])  # all lanes at once
        gap //= 2
    return np.array(rounds)


rounds = sum_over(numbers)
print(rounds)
assert len(rounds) - 1 == 3 and (rounds[-1] == 36).all()
assert len(sum_over(np.ones(32))) - 1 == 5

# %%
figure, axes = panels(1, 7, 3)
heatmap(axes, rounds, ["start", "gap 4", "gap 2", "gap 1"], "01234567", numbers=True)
for row, gap in enumerate((4, 2, 1)):
    for lane in range(gap):
        for source in (lane, lane ^ gap):
            arrow = {"arrowstyle": "->", "color": "darkorange"}
            axes.annotate("", (lane, row + 0.78), (source, row + 0.18), arrowprops=arrow)
axes.set(xlabel="lane", title="Adding in pairs (the arrows follow the sums that reach lane 0)")
show(figure, "adding-in-pairs")

# %% [markdown]
# Three, and five. Better still, *every* lane ends up with the sum, which is just what layer
# norm wants, since each must take the mean away from its own number. Here is layer norm as one
# warp does it.

# %%
from tinyarith.ops import layer_norm

row = rng.normal(size=32)  # one number for each lane
centred = row - sum_over(row)[-1] / 32
x_hat = centred / np.sqrt(sum_over(centred * centred)[-1] / 32 + 1e-6)

assert np.allclose(x_hat, layer_norm.forward(row[None, None], np.ones(32), np.zeros(32))[0])
print("The package agrees.")

# %% [markdown]
# ## Fewer digits
#
# If the time goes on moving numbers, then shorter numbers are quicker. **bf16** is the first
# half of a float32: it has the same range, but only two or three decimal digits.
#
# > **Predict.** A weight of 1 gets a hundred updates of 0.001 each. Where does it end up, if it
# > is kept in bf16?

# %%
from tinyarith.backends.gpu.tensor import from_bits, to_bits

coarse, fine = np.ones(1, np.float32), np.ones(1, np.float32)
for _ in range(100):
    coarse = from_bits(to_bits(coarse + 0.001, "bf16"), "bf16")
    fine = fine + 0.001

print("bf16:", coarse, " float32:", fine)
assert coarse == 1 and np.allclose(fine, 1.1, atol=1e-4)

# %% [markdown]
# It never moves: the next bf16 above 1 is about 1.008, so each update is rounded away. That is
# why the activations are stored in 16 bits, while the optimiser keeps the **master weights** in
# float32. This is called **mixed precision**.

# %% [markdown]
# ## The package's kernel
#
# You can now read the real one. It has two refinements. A thread does eight neighbouring
# numbers, since one wide fetch costs little more than a narrow one. And it gets the gate from
# one `exp`, which is the same function written another way. `real` stands for bf16 or whichever
# type is in use, and `thread_number()` is our `i`.

# %%
from importlib.resources import files

source = files("tinyarith.backends.gpu").joinpath("kernels", "gelu.cu").read_text("utf-8")
print(source[source.index("__device__") : source.index("KERNEL gelu_backward")].strip())

inner = np.linspace(-5, 5, 101)
assert np.allclose(1 / (1 + np.exp(-2 * inner)), (1 + np.tanh(inner)) / 2)

# %% [markdown]
# ## On a real GPU
#
# If you have an NVIDIA GPU and CuPy, this part compiles our `SOURCE`, copies an array to the
# GPU, launches the kernel and copies the result back. Then it does the same with the package's
# kernel. Both must agree with the readable op. Otherwise it says what is missing.

# %%
from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.probe import NoGpuError, find_gpu
from tinyarith.backends.gpu.table import fused_table


def run_on(gpu):
    cupy = gpu.cupy
    x = rng.normal(size=(3, 11, 64)).astype(np.float32)
    wanted = gelu.forward(x)[0]

    x_there, y_there = cupy.asarray(x), cupy.zeros(x.shape, np.float32)
    kernel = cupy.RawModule(code=SOURCE, options=("--std=c++17",)).get_function("gelu_kernel")
    kernel((math.ceil(x.size / 256),), (256,), (y_there, x_there, np.int32(x.size)))
    assert np.allclose(y_there.get(), wanted, atol=1e-4)

    ops = fused_table(Device(gpu, "float32"))
    assert np.allclose(ops.to_host(ops.gelu.forward(ops.to_device(x))[0]), wanted, atol=1e-4)
    print(f"On the {gpu.name}, both kernels agree with NumPy.")


try:
    gpu = find_gpu()
except NoGpuError as reason:
    print(f"No kernel was run, because {reason}.")
else:
    run_on(gpu)

# %% [markdown]
# ## Take it with you
#
# - A kernel is the body of a loop, and each thread finds its entry from its number.
# - Light ops wait on memory, so fuse them and store fewer bits.
# - Threads that write to one place race. Use a tree reduction.
# - A fast op is tested against a readable one, as that was against finite differences.
#
# In PyTorch, `x.to("cuda")` moves an array to the GPU, `torch.compile` writes fused kernels for
# you, and `torch.autocast` does the mixed precision.
#
# Read `tinyarith/backends/gpu/kernels/layer_norm.cu` next, beside lesson 7. The first command
# below says what your machine has, and the second shows the op that our kernel must match:
#
#     tinyarith doctor
#     tinyarith audit "123*45" --op blocks.0.gelu

# %% [markdown]
# ## Exercises
#
# 1. Write GELU's backward pass as a kernel for our pretend GPU, and check it against the
#    package's op. How many trips through memory does it make, if it works out the gate again?
#    And if it reads a saved gate?
# 2. Write the embedding's backward pass as a kernel. The obvious plan gives a thread to each
#    entry of `dy`. Why would that pass on our pretend GPU and fail on a real one? Find a plan
#    with no race.
# 3. Add 4,096 ones in bf16, rounding after every addition: first one at a time, and then in
#    pairs. Predict both totals. What does this say about the order of a sum, and about getting
#    the same bits from two runs?
#
# Try them before you open [the solutions](solutions/16_from_numpy_to_cuda.md).
