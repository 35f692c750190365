// ops/layer_norm.py. A warp does one token's row, and keeps it in registers: each lane holds
// eight numbers of every 256. The width C is fixed when this file is compiled.

#define EPS 1e-6f
const int C = WIDTH, PARTS = (C + 255) / 256;

// This lane's parts of a row. `c` is the column at which part `p` starts.
#define FOR_MY_PARTS \
    _Pragma("unroll") for (int p = 0, c = threadIdx.x % 32 * 8; p < PARTS; p++, c += 256) if (c < C)

KERNEL layer_norm_forward(real* y, float* means, float* inv_stds, const real* x, const float* gain,
                          const float* bias, Index N) {
    Index n = thread_number() / 32;
    if (n >= N) return;
    Eight centred[PARTS];
    float sum = 0, squares = 0;
    FOR_MY_PARTS {
        centred[p] = load(x + n * C + c);
        for (int j = 0; j < 8; j++) sum += centred[p].at[j];
    }
    float mean = sum_over(32, sum) / C;
    FOR_MY_PARTS for (int j = 0; j < 8; j++) {
        centred[p].at[j] -= mean;
        squares += centred[p].at[j] * centred[p].at[j];
    }
    float variance = sum_over(32, squares) / C, inv_std = rsqrtf(variance + EPS);
    FOR_MY_PARTS {
        Eight gains = load(gain + c), out = load(bias + c);
        for (int j = 0; j < 8; j++) out.at[j] += centred[p].at[j] * inv_std * gains.at[j];
        store(y + n * C + c, out);
    }
    if (threadIdx.x % 32 == 0) {
        means[n] = mean;
        inv_stds[n] = inv_std;
    }
}

// Here a warp does many rows, and adds up their share of dgain and dbias as it goes.
// Each block leaves one row of `partial_sums`, dgain then dbias, for `column_sums` to finish.
KERNEL layer_norm_backward(real* dx, float* partial_sums, const real* dy, const real* x, const float* means,
                           const float* inv_stds, const float* gain, Index N) {
    int warps = blockDim.x / 32;
    Eight dgain[PARTS] = {}, dbias[PARTS] = {};
    for (Index n = thread_number() / 32; n < N; n += gridDim.x * warps) {
        Eight unit[PARTS], dunit[PARTS];
        float mean = means[n], inv_std = inv_stds[n], shift = 0, stretch = 0;
        FOR_MY_PARTS {
            Eight xs = load(x + n * C + c), dys = load(dy + n * C + c), gains = load(gain + c);
            for (int j = 0; j < 8; j++) {
                unit[p].at[j] = (xs.at[j] - mean) * inv_std;
                dunit[p].at[j] = dys.at[j] * gains.at[j];
                shift += dunit[p].at[j];
                stretch += dunit[p].at[j] * unit[p].at[j];
                dgain[p].at[j] += dys.at[j] * unit[p].at[j];
                dbias[p].at[j] += dys.at[j];
            }
        }
        shift = sum_over(32, shift) / C;
        stretch = sum_over(32, stretch) / C;
        FOR_MY_PARTS {
            Eight out;
            for (int j = 0; j < 8; j++) out.at[j] = (dunit[p].at[j] - shift - unit[p].at[j] * stretch) * inv_std;
            store(dx + n * C + c, out);
        }
    }

    SHARED(float, by_warp);  // (warps, C), used for dgain and then for dbias
    for (int which = 0; which < 2; which++) {
        FOR_MY_PARTS store(by_warp + threadIdx.x / 32 * C + c, which == 0 ? dgain[p] : dbias[p]);
        __syncthreads();
        for (int c = threadIdx.x; c < C; c += blockDim.x) {
            float sum = 0;
            for (int warp = 0; warp < warps; warp++) sum += by_warp[warp * C + c];
            partial_sums[(2 * blockIdx.x + which) * C + c] = sum;
        }
        __syncthreads();
    }
}
