// A histogram of ADC values in CUDA, to compare with histogram.c.
//
//   nvcc -arch=native histogram.cu -o histogram_cuda

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr unsigned BINS = 8;
constexpr unsigned BIN_WIDTH = 512;

__global__ void histogram(const unsigned *adc, unsigned n, unsigned *counts) {
    __shared__ unsigned block_counts[BINS];
    for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();

    unsigned first = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned stride = gridDim.x * blockDim.x;
    for (unsigned i = first; i < n; i += stride) {
        atomicAdd(&block_counts[adc[i] / BIN_WIDTH], 1u);
    }
    __syncthreads();

    for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        atomicAdd(&counts[bin], block_counts[bin]);
    }
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(EXIT_FAILURE);
}

int main() {
    // Made-up values of a 12-bit ADC.
    const unsigned n = 10000;
    std::vector<unsigned> adc(n);
    for (unsigned i = 0; i < n; i++) adc[i] = i * i % 4093;
    std::vector<unsigned> counts(BINS);

    const size_t adc_bytes = n * sizeof(unsigned);
    const size_t counts_bytes = BINS * sizeof(unsigned);
    unsigned *device_adc = nullptr;
    unsigned *device_counts = nullptr;
    check(cudaMalloc(&device_adc, adc_bytes));
    check(cudaMalloc(&device_counts, counts_bytes));
    check(cudaMemcpy(device_adc, adc.data(), adc_bytes, cudaMemcpyHostToDevice));
    check(cudaMemset(device_counts, 0, counts_bytes));

    histogram<<<16, 256>>>(device_adc, n, device_counts);
    check(cudaGetLastError());

    check(cudaMemcpy(counts.data(), device_counts, counts_bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(device_adc));
    check(cudaFree(device_counts));

    std::puts("counts");
    for (unsigned count : counts) std::printf("%u\n", count);
}
