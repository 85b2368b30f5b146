// What all peers are timed with.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int CHAIN = 1000;

#define CHECK(status) if (int code = (status)) std::fprintf(stderr, "line %d: error %d\n", __LINE__, code), std::exit(1)

// Prints the median microseconds of one of the `count` things that `work` does.
template <class Work> void report(const char *name, int samples, int count, Work work) {
    work();
    std::vector<double> times(samples);
    for (double &time : times) {
        auto start = std::chrono::steady_clock::now();
        work();
        time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / count;
    }
    std::sort(times.begin(), times.end());
    std::printf("%s\t%f\n", name, times[samples / 2]);
}

// `launch(n)` queues y += a * x over n floats, and `wait()` waits for all that is queued.
template <class Launch, class Wait> void report_launches(bool is_gpu, Launch launch, Wait wait) {
    report("launch and wait", 9, CHAIN, [&] { for (int k = 0; k < CHAIN; k++) launch(64), wait(); });
    report("chained launch", 9, CHAIN, [&] { for (int k = 0; k < CHAIN; k++) launch(64); wait(); });
    if (is_gpu) return report("saxpy 2^28", 9, 1, [&] { launch(1 << 28), wait(); });
    report("saxpy 2^18", 501, 1, [&] { launch(1 << 18), wait(); });
    report("saxpy 2^25", 5, 1, [&] { launch(1 << 25), wait(); });
}
