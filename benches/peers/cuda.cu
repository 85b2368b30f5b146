// Hand-written CUDA through the driver API, a CUDA graph, and CUB.
#include <cub/cub.cuh>
#include <cuda.h>
#include <random>

#include "timing.h"

constexpr int BLOCK_SIZE = 256;

// Four floats for each thread, in one load.
__global__ void saxpy(const float4 *__restrict__ x, float4 *__restrict__ y, float a, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float4 from = x[i];
    float4 to = y[i];
    y[i] = {to.x + a * from.x, to.y + a * from.y, to.z + a * from.z, to.w + a * from.w};
}

template <class T>
T *allocate_filled(size_t count) {
    T *values;
    CHECK(cudaMalloc(&values, count * sizeof(T)));
    CHECK(cudaMemset(values, 0x3f, count * sizeof(T)));
    return values;
}

void report_primitives(cudaStream_t stream) {
    const int count = 1 << 24;
    std::vector<unsigned> random(count);
    std::generate(random.begin(), random.end(), std::mt19937(1));

    // Four arrays in one allocation.
    unsigned *keys = allocate_filled<unsigned>(4 * count);
    unsigned *sorted_keys = keys + count;
    unsigned *rows = sorted_keys + count;
    unsigned *sorted_rows = rows + count;
    CHECK(cudaMemcpy(keys, random.data(), count * sizeof(unsigned), cudaMemcpyHostToDevice));

    size_t scratch_bytes = 1 << 29;
    char *scratch = allocate_filled<char>(scratch_bytes);

    report("scan 2^24", 5, 1, [&] {
        CHECK(cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, sorted_keys, count, stream));
        CHECK(cuStreamSynchronize(stream));
    });
    // septum's sort gives each key's row too, so this one sorts pairs.
    report("sort 2^24", 5, 1, [&] {
        CHECK(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, rows,
                                              sorted_rows, count, 0, 32, stream));
        CHECK(cuStreamSynchronize(stream));
    });
}

int main() {
    float *x = allocate_filled<float>(1 << 28);
    float *y = allocate_filled<float>(1 << 28);
    float a = 0.25f;

    cudaStream_t stream;
    CUfunction function;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGetFuncBySymbol(&function, (const void *)saxpy));

    auto launch = [&](int n) {
        int count = n / 4;
        int blocks = (count + BLOCK_SIZE - 1) / BLOCK_SIZE;
        void *arguments[] = {&x, &y, &a, &count};
        CHECK(cuLaunchKernel(function, blocks, 1, 1, BLOCK_SIZE, 1, 1, 0, stream, arguments,
                             nullptr));
    };
    auto wait = [&] { CHECK(cuStreamSynchronize(stream)); };
    report_launches(DeviceKind::Gpu, launch, wait);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int k = 0; k < CHAIN; k++) launch(TINY_LEN);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    report("launch in a graph", 9, CHAIN, [&] {
        CHECK(cudaGraphLaunch(executable, stream));
        wait();
    });

    report_primitives(stream);
}
