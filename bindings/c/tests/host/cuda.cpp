// Device columns on a stream of the caller's. The argument is scale.toml.
#include <chrono>
#include <cstdint>
#include <optional>

#include "check.hpp"

// The little of CUDA's driver that is needed, so that its headers are not.
extern "C" {
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuStreamCreate(void **stream, unsigned flags);
int cuMemAlloc_v2(uintptr_t *address, size_t size);
int cuMemAllocHost_v2(void **address, size_t size);
int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data);
int cuMemcpyHtoDAsync_v2(uintptr_t to, const void *from, size_t size, void *stream);
int cuMemcpyDtoH_v2(void *to, uintptr_t from, size_t size);
}
constexpr unsigned CU_STREAM_NON_BLOCKING = 1;

constexpr size_t OFFSET_BYTES = 20;
constexpr size_t SIZE_BYTES = 3 * sizeof(float);

static void wait_for(void *gate) { static_cast<std::future<void> *>(gate)->wait(); }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    std::optional<septum::Engine> engine(std::in_place, argv[1], "backend = 'cuda'");
    // After this, a run that did not wait would be over at once.
    CHECK(charges_of(engine->run(make_event())) == CHARGES);

    void *context = nullptr;
    void *stream = nullptr;
    void *pinned = nullptr;
    uintptr_t buffer = 0;
    CHECK(!cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(!cuCtxSetCurrent(context));
    CHECK(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(!cuMemAlloc_v2(&buffer, 256));
    CHECK(!cuMemAllocHost_v2(&pinned, SIZE_BYTES));
    std::copy(ADC.begin(), ADC.end(), static_cast<float *>(pinned));

    std::promise<void> opener;
    std::future<void> gate = opener.get_future();
    CHECK(!cuLaunchHostFunc(stream, wait_for, &gate));
    CHECK(!cuMemcpyHtoDAsync_v2(buffer + OFFSET_BYTES, pinned, SIZE_BYTES, stream));

    septum::Event event = make_event();
    const auto adc = reinterpret_cast<const float *>(buffer + OFFSET_BYTES);
    event.column("input", "adc", septum::DeviceSpan<float>(adc, 3));
    std::future<septum::Result> future = engine->submit(event.stream(stream).outputs_on_device());
    CHECK(future.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
    opener.set_value();

    const septum::Result result = future.get();
    engine.reset();
    const auto on_device = result.device_column<float>("digis", "charge");
    std::vector<float> charges(on_device.size);
    CHECK(!cuMemcpyDtoH_v2(charges.data(), on_device.handle + on_device.offset_bytes, SIZE_BYTES));
    CHECK(charges == CHARGES);
    CHECK(charges_of(result) == CHARGES);
}
