// ops/residual.py

// A thread adds eight numbers.
KERNEL residual_add(real* y, const real* stream, const real* branch, Index count) {
    Index i = 8 * thread_number();
    if (i >= count) return;
    Eight sum = load(stream + i), other = load(branch + i);
    for (int j = 0; j < 8; j++) sum.at[j] += other.at[j];
    store(y + i, sum);
}
