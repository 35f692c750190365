// ops/embedding.py

// A thread copies eight numbers of one token's row.
KERNEL embedding_forward(real* y, const float* table, const int* ids, int C, Index count) {
    Index i = 8 * thread_number();
    if (i >= count) return;
    store(y + i, load(table + (Index)ids[i / C] * C + i % C));
}

// The matrix of 0s and 1s whose product with dy is dtable. A thread writes one entry.
// Adding into dtable directly would need atomics, whose order, and so whose rounding, varies from run to run.
KERNEL embedding_uses(real* uses, const int* ids, int rows, Index count) {
    Index i = thread_number();
    if (i >= count) return;
    uses[i] = (real)(ids[i / rows] == i % rows ? 1.0f : 0.0f);
}
