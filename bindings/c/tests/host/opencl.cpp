// Device columns on a queue of the caller's. The argument is scale.toml.
#include <chrono>
#include <cstdint>

#include "check.hpp"

// The little of OpenCL that is needed, so that its headers are not.
extern "C" {
int clGetCommandQueueInfo(void *queue, unsigned what, size_t size, void *value, size_t *size_given);
void *clCreateCommandQueue(void *context, void *device, uint64_t properties, int *error);
void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *error);
void *clCreateUserEvent(void *context, int *error);
int clSetUserEventStatus(void *event, int status);
int clEnqueueWriteBuffer(void *queue, void *buffer, unsigned blocking, size_t offset, size_t size,
                         const void *from, unsigned wait_count, void **waits, void **event);
int clEnqueueReadBuffer(void *queue, void *buffer, unsigned blocking, size_t offset, size_t size,
                        void *to, unsigned wait_count, void **waits, void **event);
}
constexpr unsigned CL_QUEUE_CONTEXT = 0x1090;
constexpr unsigned CL_QUEUE_DEVICE = 0x1091;
constexpr uint64_t CL_MEM_READ_WRITE = 1;
constexpr int CL_COMPLETE = 0;

constexpr size_t OFFSET_BYTES = 20;
constexpr size_t SIZE_BYTES = 3 * sizeof(float);

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const septum::Engine engine(argv[1], "backend = 'opencl'");
    // After this, a run that did not wait would be over at once.
    CHECK(charges_of(engine.run(make_event())) == CHARGES);

    void *context = nullptr;
    void *device = nullptr;
    CHECK(!clGetCommandQueueInfo(engine.stream(), CL_QUEUE_CONTEXT, sizeof context, &context, nullptr));
    CHECK(!clGetCommandQueueInfo(engine.stream(), CL_QUEUE_DEVICE, sizeof device, &device, nullptr));
    void *queue = clCreateCommandQueue(context, device, 0, nullptr);
    void *buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 256, nullptr, nullptr);
    void *gate = clCreateUserEvent(context, nullptr);
    CHECK(!clEnqueueWriteBuffer(queue, buffer, 0, OFFSET_BYTES, SIZE_BYTES, ADC.data(), 1, &gate,
                                nullptr));

    septum::Event event = make_event();
    event.column("input", "adc", septum::DeviceSpan<float>(buffer, OFFSET_BYTES, 3));
    std::future<septum::Result> future = engine.submit(event.stream(queue).outputs_on_device());
    CHECK(future.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
    CHECK(!clSetUserEventStatus(gate, CL_COMPLETE));

    const septum::Result result = future.get();
    const auto on_device = result.device_column<float>("digis", "charge");
    std::vector<float> charges(on_device.size);
    CHECK(!clEnqueueReadBuffer(queue, reinterpret_cast<void *>(on_device.handle), 1,
                               on_device.offset_bytes, SIZE_BYTES, charges.data(), 0, nullptr, nullptr));
    CHECK(charges == CHARGES);
    CHECK(charges_of(result) == CHARGES);
}
