// attention_loops.cu on tensor cores: the same three kernels, and the same steps.
//
// Where a thread there had one position, a warp here has 16, and meets the others 8 at a time. A block is
// up to four such warps of one head. It brings the other positions through shared memory in chunks,
// so a longer sequence needs no more of it.

#include "attention.cuh"
#include "tiles.cuh"

struct Work {
    Head head;
    int begin, end;  // the block's positions
    int top;         // the first of this warp's 16
};

__device__ inline Work my_work(int H, int T, int first) {
    int rows = blockDim.x / 32 * 16, blocks = (T + rows - 1) / rows, begin = blockIdx.x % blocks * rows;
    return {{blockIdx.x / blocks, H, T, first}, begin, min(T, begin + rows), begin + (int)threadIdx.x / 32 * 16};
}

// The four lanes that share a row agree on its largest value.
__device__ inline float row_max(float x) {
    x = fmaxf(x, __shfl_xor_sync(EVERY_LANE, x, 1));
    return fmaxf(x, __shfl_xor_sync(EVERY_LANE, x, 2));
}

KERNEL attention_forward(real* y, float* log_totals, const real* qkv, const float* slopes,
                         int H, int T, int first, int room) {
    SHARED(real, k);
    real* v = k + CHUNK * STRIDE;
    const auto [head, begin, end, top] = my_work(H, T, first);
    float slope = slopes[head.number % H], most[2] = {MINUS_INFINITY, MINUS_INFINITY}, total[2] = {};
    Packed q[PARTS];
    Tile mixed[PARTS] = {};
    fetch(q, head.of_qkv(qkv, 0, room), top);

    for (int start = 0; start < end; start += CHUNK) {
        stage(k, head.of_qkv(qkv, 1, room), v, head.of_qkv(qkv, 2, room), start);
        for (int s = start; s < min(start + CHUNK, min(top + 16, T)); s += 8) {
            Tile scores = dots(q, k + (s - start) * STRIDE), raised;
            for (int i = 0; i < 4; i++) scores.at[i] = masked(scores.at[i], top + row_of(i) - s - column_of(i), slope);
            float shrink[2];
            for (int half = 0; half < 2; half++) {
                float larger = fmaxf(most[half], row_max(fmaxf(scores.at[2 * half], scores.at[2 * half + 1])));
                shrink[half] = __expf(most[half] - larger);
                most[half] = larger;
                total[half] *= shrink[half];
            }
            for (int i = 0; i < 4; i++) {
                raised.at[i] = __expf(scores.at[i] - most[i / 2]);
                total[i / 2] += raised.at[i];
#pragma unroll
                for (int p = 0; p < PARTS; p++) mixed[p].at[i] *= shrink[i / 2];
            }
            mix(mixed, raised, v + (s - start) * STRIDE);
        }
    }
    for (int half = 0; half < 2; half++) {
        int t = top + row_of(2 * half);
        total[half] = sum_over(4, total[half]);
        if (t < T && column_of(0) == 0) log_totals[head.number * T + t] = most[half] + logf(total[half]);
    }
    put(head.of_output(y), top, mixed, 1.0f / total[0], 1.0f / total[1]);
}

KERNEL attention_backward_queries(real* dqkv, float* expected, const real* dy, const real* y, const real* qkv,
                                  const float* log_totals, const float* slopes, int H, int T, int first) {
    SHARED(real, k);
    real* v = k + CHUNK * STRIDE;
    const auto [head, begin, end, top] = my_work(H, T, first);
    Rows asked = head.of_output(dy);
    float slope = slopes[head.number % H], mean[2] = {}, log_total[2] = {};
    Packed q[PARTS], dmixed[PARTS];
    Tile dq[PARTS] = {};
    fetch(q, head.of_qkv(qkv, 0, T), top);
    fetch(dmixed, asked, top);
    for (int half = 0; half < 2; half++) {
        int t = top + row_of(2 * half);
        for (int p = threadIdx.x % 4; p < PARTS && asked.has(t); p += 4) {
            Eight grads = load(asked[t] + 8 * p), outputs = load(head.of_output(y)[t] + 8 * p);
            for (int j = 0; j < 8; j++) mean[half] += grads.at[j] * outputs.at[j];
        }
        mean[half] = sum_over(4, mean[half]);
        if (t < T) log_total[half] = log_totals[head.number * T + t];
        if (t < T && column_of(0) == 0) expected[head.number * T + t] = mean[half];
    }

    for (int start = 0; start < end; start += CHUNK) {
        stage(k, head.of_qkv(qkv, 1, T), v, head.of_qkv(qkv, 2, T), start);
        for (int s = start; s < min(start + CHUNK, min(top + 16, T)); s += 8) {
            Tile scores = dots(q, k + (s - start) * STRIDE), dprobs = dots(dmixed, v + (s - start) * STRIDE), dscores;
            for (int i = 0; i < 4; i++) {
                float prob = __expf(masked(scores.at[i], top + row_of(i) - s - column_of(i), slope) - log_total[i / 2]);
                dscores.at[i] = prob * (dprobs.at[i] - mean[i / 2]);
            }
            mix(dq, dscores, k + (s - start) * STRIDE);
        }
    }
    put(head.of_qkv(dqkv, 0, T), top, dq, rsqrtf(D), rsqrtf(D));
}

// Here the warp's rows are keys and the columns are queries, so every tile is the transpose of those above.
KERNEL attention_backward_keys(real* dqkv, const float* expected, const real* dy, const real* qkv,
                               const float* log_totals, const float* slopes, int H, int T, int first) {
    SHARED(real, q);
    real* dmixed = q + CHUNK * STRIDE;
    const auto [head, begin, end, top] = my_work(H, T, first);
    float slope = slopes[head.number % H];
    Packed k[PARTS], v[PARTS];
    Tile dk[PARTS] = {}, dv[PARTS] = {};
    fetch(k, head.of_qkv(qkv, 1, T), top);
    fetch(v, head.of_qkv(qkv, 2, T), top);

    for (int start = begin; start < T; start += CHUNK) {
        stage(q, head.of_qkv(qkv, 0, T), dmixed, head.of_output(dy), start);
        for (int t = max(start, top); t < min(start + CHUNK, T); t += 8) {
            Tile scores = dots(k, q + (t - start) * STRIDE), dprobs = dots(v, dmixed + (t - start) * STRIDE);
            Tile probs = {}, dscores = {};
            for (int i = 0; i < 4; i++) {
                int asker = t + column_of(i);
                if (asker >= T) continue;
                Index query = head.number * T + asker;
                probs.at[i] = __expf(masked(scores.at[i], asker - top - row_of(i), slope) - log_totals[query]);
                dscores.at[i] = probs.at[i] * (dprobs.at[i] - expected[query]);
            }
            mix(dv, probs, dmixed + (t - start) * STRIDE);
            mix(dk, dscores, q + (t - start) * STRIDE);
        }
    }
    put(head.of_qkv(dqkv, 1, T), top, dk, rsqrtf(D), rsqrtf(D));
    put(head.of_qkv(dqkv, 2, T), top, dv, 1.0f, 1.0f);
}
