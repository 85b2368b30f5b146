// Hand-written CUDA through the driver API, a CUDA graph, and CUB.
#include <cub/cub.cuh>
#include <cuda.h>
#include <random>

#include "timing.h"

// Four floats for each thread, in one load.
__global__ void saxpy(const float4 *__restrict__ x, float4 *__restrict__ y, float a, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float4 from = x[i], to = y[i];
    y[i] = {to.x + a * from.x, to.y + a * from.y, to.z + a * from.z, to.w + a * from.w};
}

template <class T> T *filled(size_t count) {
    T *values;
    CHECK(cudaMalloc(&values, count * sizeof(T)));
    CHECK(cudaMemset(values, 0x3f, count * sizeof(T)));
    return values;
}

int main() {
    float *x = filled<float>(1 << 28), *y = filled<float>(1 << 28), a = 0.25f;
    cudaStream_t stream;
    CUfunction function;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGetFuncBySymbol(&function, (const void *)saxpy));
    auto launch = [&](int n) {
        int count = n / 4;
        void *arguments[] = {&x, &y, &a, &count};
        CHECK(cuLaunchKernel(function, (count + 255) / 256, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
    };
    auto wait = [&] { CHECK(cuStreamSynchronize(stream)); };
    report_launches(true, launch, wait);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int k = 0; k < CHAIN; k++) launch(64);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    report("launch in a graph", 9, CHAIN, [&] { CHECK(cudaGraphLaunch(executable, stream)); wait(); });

    // septum's sort gives each key's row too, so this one sorts pairs.
    const int count = 1 << 24;
    std::vector<unsigned> random(count);
    std::generate(random.begin(), random.end(), std::mt19937(1));
    unsigned *keys = filled<unsigned>(4 * count), *sorted = keys + count, *rows = sorted + count;
    CHECK(cudaMemcpy(keys, random.data(), 4 * count, cudaMemcpyHostToDevice));
    size_t room = 1 << 29;
    char *scratch = filled<char>(room);
    report("scan 2^24", 5, 1, [&] { CHECK(cub::DeviceScan::ExclusiveSum(scratch, room, sorted, count, stream)); wait(); });
    report("sort 2^24", 5, 1, [&] {
        CHECK(cub::DeviceRadixSort::SortPairs(scratch, room, keys, sorted, rows, rows + count, count, 0, 32, stream));
        wait();
    });
}
