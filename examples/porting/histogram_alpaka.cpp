// A histogram of ADC values in alpaka, to compare with histogram.c. It needs the headers of alpaka
// and Boost.
//
//   g++ -std=c++17 -pthread -DALPAKA_ACC_CPU_B_SEQ_T_SEQ_ENABLED -I alpaka/include
//       histogram_alpaka.cpp -o histogram_alpaka

#include <alpaka/alpaka.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr unsigned BINS = 8;
constexpr unsigned BIN_WIDTH = 512;

struct Histogram {
    template <typename TAcc>
    ALPAKA_FN_ACC void operator()(TAcc const &acc, const unsigned *adc, unsigned n,
                                  unsigned *counts) const {
        unsigned thread = alpaka::getIdx<alpaka::Block, alpaka::Threads>(acc)[0];
        unsigned block_size = alpaka::getWorkDiv<alpaka::Block, alpaka::Threads>(acc)[0];
        auto &block_counts = alpaka::declareSharedVar<unsigned[BINS], __COUNTER__>(acc);
        for (unsigned bin = thread; bin < BINS; bin += block_size) block_counts[bin] = 0;
        alpaka::syncBlockThreads(acc);

        unsigned first = alpaka::getIdx<alpaka::Grid, alpaka::Threads>(acc)[0];
        unsigned stride = alpaka::getWorkDiv<alpaka::Grid, alpaka::Threads>(acc)[0];
        for (unsigned i = first; i < n; i += stride) {
            unsigned bin = adc[i] / BIN_WIDTH;
            alpaka::atomicAdd(acc, &block_counts[bin], 1u, alpaka::hierarchy::Threads{});
        }
        alpaka::syncBlockThreads(acc);

        for (unsigned bin = thread; bin < BINS; bin += block_size) {
            alpaka::atomicAdd(acc, &counts[bin], block_counts[bin], alpaka::hierarchy::Blocks{});
        }
    }
};

// alpaka 1.0 made a platform an object. Before that it was only a type.
template <typename T> auto first_device() {
#if __has_include(<alpaka/platform/Traits.hpp>)
    return alpaka::getDevByIdx(alpaka::Platform<T>{}, 0);
#else
    return alpaka::getDevByIdx<T>(0);
#endif
}

int main() {
    // Made-up values of a 12-bit ADC.
    const unsigned n = 10000;
    std::vector<unsigned> adc(n);
    for (unsigned i = 0; i < n; i++) adc[i] = i * i % 4093;
    std::vector<unsigned> counts(BINS);

    using Dim = alpaka::DimInt<1>;
    using Acc = alpaka::AccCpuSerial<Dim, unsigned>;
    auto host = first_device<alpaka::DevCpu>();
    auto device = first_device<Acc>();
    alpaka::Queue<Acc, alpaka::NonBlocking> queue{device};

    auto host_adc = alpaka::createView(host, adc.data(), n);
    auto host_counts = alpaka::createView(host, counts.data(), BINS);
    auto device_adc = alpaka::allocBuf<unsigned, unsigned>(device, n);
    auto device_counts = alpaka::allocBuf<unsigned, unsigned>(device, BINS);
    alpaka::memcpy(queue, device_adc, host_adc);
    alpaka::memset(queue, device_counts, 0);

    // A block of the serial accelerator has only one thread.
    unsigned threads = std::min(256u, alpaka::getAccDevProps<Acc>(device).m_blockThreadCountMax);
    alpaka::WorkDivMembers<Dim, unsigned> work_division{16u, threads, 1u};
    alpaka::exec<Acc>(queue, work_division, Histogram{}, alpaka::getPtrNative(device_adc), n,
                      alpaka::getPtrNative(device_counts));

    alpaka::memcpy(queue, host_counts, device_counts);
    alpaka::wait(queue);

    std::puts("counts");
    for (unsigned count : counts) std::printf("%u\n", count);
}
