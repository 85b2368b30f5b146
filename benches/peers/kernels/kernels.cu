// The twins of kernels.c in CUDA, with a thread for each item. Each takes the same spans, every one
// followed by its length.

#define SPAN(type, name) type *__restrict__ name, unsigned name##_len
#define KERNEL extern "C" __global__ void

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL escape(SPAN(const float, re), SPAN(const float, im), SPAN(unsigned, steps)) {
    unsigned i = item();
    if (i >= re_len) return;
    float x = 0.0f, y = 0.0f;
    unsigned count = 0;
    while (count < 200 && x * x + y * y < 4.0f) {
        float next = x * x - y * y + re[i];
        y = 2.0f * x * y + im[i];
        x = next;
        count++;
    }
    steps[i] = count;
}

KERNEL search(SPAN(const float, value), SPAN(const float, edges), SPAN(unsigned, bin)) {
    unsigned i = item();
    if (i >= value_len) return;
    unsigned low = 0, high = edges_len;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (edges[middle] <= value[i]) low = middle + 1;
        else high = middle;
    }
    bin[i] = low;
}

constexpr int WIDTH = 500;
KERNEL blur(SPAN(const float, image), SPAN(float, blurred)) {
    unsigned i = item();
    if (i >= image_len) return;
    int height = image_len / WIDTH;
    int x = i % WIDTH, y = i / WIDTH;
    float sum = 0.0f;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            sum += image[min(max(y + dy, 0), height - 1) * WIDTH + min(max(x + dx, 0), WIDTH - 1)];
        }
    }
    blurred[i] = sum / 9.0f;
}

constexpr int RANK = 5;
KERNEL cholesky(SPAN(const double, spread), SPAN(const double, decay), SPAN(double, determinant)) {
    unsigned i = item();
    if (i >= spread_len) return;
    double factor[RANK][RANK];
    double product = 1.0;
    for (int row = 0; row < RANK; row++) {
        for (int column = 0; column <= row; column++) {
            double rest = spread[i] / (1.0 + decay[i] * (row - column));
            for (int k = 0; k < column; k++) rest -= factor[row][k] * factor[column][k];
            factor[row][column] = row == column ? sqrt(rest) : rest / factor[column][column];
        }
        product *= factor[row][row];
    }
    determinant[i] = product * product;
}

KERNEL short_lists(SPAN(const unsigned, first), SPAN(const unsigned, count), SPAN(const float, values),
                   SPAN(float, total)) {
    unsigned i = item();
    if (i >= first_len) return;
    float sum = 0.0f;
    for (unsigned j = first[i]; j < first[i] + count[i]; j++) sum += values[j] * values[j];
    total[i] = sum;
}

constexpr int WARP_SIZE = 32;
constexpr int WARPS = 8;
KERNEL normalise(SPAN(const float, value), SPAN(float, share)) {
    __shared__ float of_warps[WARPS];
    unsigned i = item();
    float own = i < value_len ? value[i] : 0.0f;
    float of_warp = own;
    for (int half = WARP_SIZE / 2; half > 0; half /= 2) of_warp += __shfl_down_sync(~0u, of_warp, half);
    if (threadIdx.x % WARP_SIZE == 0) of_warps[threadIdx.x / WARP_SIZE] = of_warp;
    __syncthreads();
    float sum = 0.0f;
    for (int warp = 0; warp < WARPS; warp++) sum += of_warps[warp];
    if (i < value_len) share[i] = own / sum;
}

KERNEL histogram(SPAN(const float, value), SPAN(const float, weight), SPAN(float, sums)) {
    unsigned i = item();
    if (i >= value_len) return;
    atomicAdd(&sums[min((unsigned)(value[i] * sums_len), sums_len - 1)], weight[i]);
}
