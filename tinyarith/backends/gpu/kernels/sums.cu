// Long sums. They add in a fixed order and use no atomics, so the same seed gives the same bits.

// x.sum(0). A block does 32 columns. Its warps take the rows in turn, and the first warp adds up their sums.
KERNEL column_sums(float* sums, const real* x, int rows, int columns) {
    SHARED(float, by_warp);
    int lane = threadIdx.x % 32, warps = blockDim.x / 32, column = blockIdx.x * 32 + lane;
    float sum = 0;
    if (column < columns) {
#pragma unroll 8
        for (Index row = threadIdx.x / 32; row < rows; row += warps) sum += (float)x[row * columns + column];
    }
    by_warp[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= 32 || column >= columns) return;
    for (int warp = 1; warp < warps; warp++) sum += by_warp[warp * 32 + lane];
    sums[column] = sum;
}

// (a * b).sum(), as one partial sum for each block.
KERNEL dot_by_block(float* partial_sums, const float* a, const float* b, Index count) {
    SHARED(float, by_warp);
    float sum = 0;
#pragma unroll 4
    for (Index i = thread_number(); i < count; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
    sum = sum_over(32, sum);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < blockDim.x / 32; warp++) sum += by_warp[warp];
    partial_sums[blockIdx.x] = sum;
}
