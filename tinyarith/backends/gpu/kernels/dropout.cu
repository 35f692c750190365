// ops/dropout.py. A thread does eight numbers.

__device__ inline unsigned scramble(unsigned bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    return bits ^ bits >> 16;
}

// A sequence is `length` numbers long here, and the `skipped` numbers of its prompt come before them.
KERNEL dropout_mask(real* kept, const int* seeds, int call, int length, int skipped, int threshold, Index count) {
    Index i = 8 * thread_number();
    if (i >= count) return;
    unsigned start = scramble((unsigned)seeds[i / length] + call) + skipped + (unsigned)(i % length);
    Eight mask;
    for (int j = 0; j < 8; j++) mask.at[j] = (int)(scramble(start + j) >> 8) >= threshold ? 1.0f : 0.0f;
    store(kept + i, mask);
}

// The backward pass is the same product, with dy in the place of x.
KERNEL dropout_forward(real* y, const real* x, const real* kept, float rate, Index count) {
    Index i = 8 * thread_number();
    if (i >= count) return;
    Eight xs = load(x + i), mask = load(kept + i);
    for (int j = 0; j < 8; j++) xs.at[j] *= mask.at[j] / (1.0f - rate);
    store(y + i, xs);
}
