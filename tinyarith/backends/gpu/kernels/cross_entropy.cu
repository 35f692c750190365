// ops/cross_entropy.py. A row of logits is padded from V to `stride`, so that cuBLAS finds it aligned.

// A thread does one token, since V is small.
KERNEL cross_entropy_forward(float* by_token, float* log_totals, const real* logits, const int* targets,
                             int V, int stride, Index N) {
    Index n = thread_number();
    if (n >= N) return;
    const real* row = logits + n * stride;
    float most = MINUS_INFINITY, total = 0;
    for (int v = 0; v < V; v++) most = fmaxf(most, (float)row[v]);
    for (int v = 0; v < V; v++) total += expf((float)row[v] - most);
    by_token[n] = logf(total) - ((float)row[targets[n]] - most);
    log_totals[n] = logf(total) + most;
}

// A thread does one logit. In float16 `loss_scale` lifts every gradient clear of underflow, and AdamW undoes it.
KERNEL cross_entropy_backward(real* dlogits, float dloss, const float* loss_scale, const real* logits,
                              const float* log_totals, const int* targets, const float* weights,
                              int V, int stride, Index count) {
    Index i = thread_number();
    if (i >= count) return;
    Index n = i / stride;
    int v = i % stride;
    float prob = v < V ? expf((float)logits[i] - log_totals[n]) : 0.0f;
    float one_hot = v == targets[n] ? 1.0f : 0.0f;
    dlogits[i] = (real)(dloss * *loss_scale * weights[n] * (prob - one_hot));
}
