// ops/kv_cache.py. Each sequence has `room` for so many numbers, and gets `fresh` more after `past`.

// A thread moves eight numbers.
KERNEL kv_cache_store(real* cache, const real* qkv, int room, int past, int fresh, Index count) {
    Index i = 8 * thread_number();
    if (i >= count) return;
    store(cache + i / fresh * room + past + i % fresh, load(qkv + i));
}
