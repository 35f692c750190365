// ops/attention.py as plain loops: for float32, for decoding, and to be read before attention_tiles.cu.
//
// The T x T matrix of probs is never stored. The forward pass keeps one number for each query,
// log_total = log(sum(exp(masked))), and from it any prob is exp(masked - log_total).

#include "attention.cuh"

__device__ inline float dot(const real* a, const real* b) {
    float sum = 0;
    for (int d = 0; d < D; d++) sum += (float)a[d] * (float)b[d];
    return sum;
}

// A thread does one query. It meets the keys one by one, so whenever a larger score turns up,
// what it has summed so far shrinks to match.
KERNEL attention_forward(real* y, float* log_totals, const real* qkv, const float* slopes,
                         int H, int T, int first, int room, Index count) {
    Index i = thread_number();
    if (i >= count) return;
    Head head = {i / (T - first), H, T, first};
    int t = first + i % (T - first);
    Rows q = head.of_qkv(qkv, 0, room), k = head.of_qkv(qkv, 1, room), v = head.of_qkv(qkv, 2, room);

    float most = MINUS_INFINITY, total = 0, mixed[D] = {};
    for (int s = 0; s <= t; s++) {
        float score = masked(dot(q[t], k[s]), t - s, slopes[head.number % H]);
        float shrink = expf(fminf(most - score, 0.0f));
        most = fmaxf(most, score);
        float raised = expf(score - most);
        total = total * shrink + raised;
        for (int d = 0; d < D; d++) mixed[d] = mixed[d] * shrink + raised * (float)v[s][d];
    }
    for (int d = 0; d < D; d++) head.of_output(y)[t][d] = (real)(mixed[d] / total);
    log_totals[head.number * T + t] = most + logf(total);
}

// A thread does dq for one position. It also leaves `expected`, which is sum(probs * dprobs) and equals dy . y.
KERNEL attention_backward_queries(real* dqkv, float* expected, const real* dy, const real* y, const real* qkv,
                                  const float* log_totals, const float* slopes, int H, int T, int first,
                                  Index count) {
    Index i = thread_number();
    if (i >= count) return;
    Head head = {i / T, H, T, first};
    int t = i % T;
    Rows q = head.of_qkv(qkv, 0, T), k = head.of_qkv(qkv, 1, T), v = head.of_qkv(qkv, 2, T);
    Rows dmixed = head.of_output(dy);

    float dq[D] = {};
    if (t >= first) {
        float mean = expected[i] = dot(dmixed[t], head.of_output(y)[t]);
        for (int s = 0; s <= t; s++) {
            float prob = expf(masked(dot(q[t], k[s]), t - s, slopes[head.number % H]) - log_totals[i]);
            float dscore = prob * (dot(dmixed[t], v[s]) - mean);
            for (int d = 0; d < D; d++) dq[d] += dscore * (float)k[s][d];
        }
    }
    for (int d = 0; d < D; d++) head.of_qkv(dqkv, 0, T)[t][d] = (real)(dq[d] * rsqrtf(D));
}

// A thread does dk and dv for one position, going through the queries that could see it.
KERNEL attention_backward_keys(real* dqkv, const float* expected, const real* dy, const real* qkv,
                               const float* log_totals, const float* slopes, int H, int T, int first,
                               Index count) {
    Index i = thread_number();
    if (i >= count) return;
    Head head = {i / T, H, T, first};
    int s = i % T;
    Rows q = head.of_qkv(qkv, 0, T), k = head.of_qkv(qkv, 1, T), v = head.of_qkv(qkv, 2, T);
    Rows dmixed = head.of_output(dy);

    float dk[D] = {}, dv[D] = {};
    for (int t = max(s, first); t < T; t++) {
        Index query = head.number * T + t;
        float prob = expf(masked(dot(q[t], k[s]), t - s, slopes[head.number % H]) - log_totals[query]);
        float dscore = prob * (dot(dmixed[t], v[s]) - expected[query]);
        for (int d = 0; d < D; d++) {
            dv[d] += prob * (float)dmixed[t][d];
            dk[d] += dscore * (float)q[t][d];
        }
    }
    for (int d = 0; d < D; d++) {
        head.of_qkv(dqkv, 1, T)[s][d] = (real)(dk[d] * rsqrtf(D));
        head.of_qkv(dqkv, 2, T)[s][d] = (real)dv[d];
    }
}
