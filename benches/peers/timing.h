// What all peers are timed with.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

// How many launches are timed together, and the items of each. runtime.rs has the same numbers.
constexpr int CHAIN = 1000;
constexpr int TINY_LEN = 64;

// Ends the program if a call returns an error code.
#define CHECK(status)                                                    \
    do {                                                                 \
        if (int code = (status)) {                                       \
            std::fprintf(stderr, "line %d: error %d\n", __LINE__, code); \
            std::exit(1);                                                \
        }                                                                \
    } while (0)

enum class DeviceKind { Cpu, Gpu };

// Prints the median microseconds of one of the `count` things that `work` does, after a warm-up
// call.
template <class Work>
void report(const char *name, int samples, int count, Work work) {
    work();
    std::vector<double> times(samples);
    for (double &time : times) {
        auto start = std::chrono::steady_clock::now();
        work();
        auto elapsed = std::chrono::steady_clock::now() - start;
        time = std::chrono::duration<double, std::micro>(elapsed).count() / count;
    }

    std::sort(times.begin(), times.end());
    std::printf("%s\t%f\n", name, times[samples / 2]);
}

// `launch(n)` queues y += a * x over n floats, and `wait()` waits for all that is queued.
template <class Launch, class Wait>
void report_launches(DeviceKind kind, Launch launch, Wait wait) {
    auto launch_and_wait = [&](int n) {
        launch(n);
        wait();
    };

    report("launch and wait", 9, CHAIN, [&] {
        for (int k = 0; k < CHAIN; k++) launch_and_wait(TINY_LEN);
    });
    report("chained launch", 9, CHAIN, [&] {
        for (int k = 0; k < CHAIN; k++) launch(TINY_LEN);
        wait();
    });

    if (kind == DeviceKind::Gpu) {
        report("saxpy 2^28", 9, 1, [&] { launch_and_wait(1 << 28); });
    } else {
        report("saxpy 2^18", 501, 1, [&] { launch_and_wait(1 << 18); });
        report("saxpy 2^25", 5, 1, [&] { launch_and_wait(1 << 25); });
    }
}
