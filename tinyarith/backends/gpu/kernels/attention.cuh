// What both versions of attention share. The head width D is fixed when they are compiled.

const int D = HEAD_WIDTH;

// One head's rows of an array, for the positions from `begin` to `end`.
struct Rows {
    real* first;
    int step, begin, end;
    __device__ bool has(int t) const { return begin <= t && t < end; }
    __device__ real* operator[](int t) const { return first + (Index)(t - begin) * step; }
};

// One head of one sequence. Nothing is copied to split the heads: rows are read where they lie.
struct Head {
    Index number;  // b * H + h
    int H, T, first;

    // `part` 0, 1 or 2 of (B, room, 3, H, D): the queries, the keys or the values.
    __device__ Rows of_qkv(const real* qkv, int part, int room) const {
        return {(real*)qkv + ((number / H * room * 3 + part) * H + number % H) * D, 3 * H * D, 0, T};
    }
    // Of (B, Q, H, D), which has only the positions that ask.
    __device__ Rows of_output(const real* y) const {
        return {(real*)y + (number / H * (T - first) * H + number % H) * D, H * D, first, T};
    }
};

// `distance` is the query's position less the key's. The slope is 0 unless the model uses ALiBi.
__device__ inline float masked(float dot, int distance, float slope) {
    return distance < 0 ? MINUS_INFINITY : dot * rsqrtf(D) - slope * distance;
}
