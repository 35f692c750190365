// ops/greedy.py

// A thread reads one position's V logits, which lie `stride` apart from the next position's.
KERNEL greedy_pick(int* tokens, float* margins, const real* logits, int V, int stride, Index count) {
    Index n = thread_number();
    if (n >= count) return;
    int token = 0;
    float best = MINUS_INFINITY, runner_up = MINUS_INFINITY;
    for (int v = 0; v < V; v++) {
        float logit = (float)logits[n * stride + v];
        runner_up = fmaxf(runner_up, fminf(best, logit));
        if (logit > best) {
            best = logit;
            token = v;
        }
    }
    tokens[n] = token;
    margins[n] = best - runner_up;
}
