// A stream as a locked queue, which a task in a oneTBB arena drains.
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <utility>

#include "timing.h"

// The items below which a loop is not split further.
constexpr int GRAIN_SIZE = 16384;

class Queue {
    tbb::task_arena arena;
    std::mutex mutex;
    std::condition_variable idle;
    std::deque<std::function<void()>> tasks;
    bool is_draining = false;

    void drain() {
        std::unique_lock lock(mutex);
        while (!tasks.empty()) {
            auto task = std::move(tasks.front());
            tasks.pop_front();
            lock.unlock();
            task();
            lock.lock();
        }
        is_draining = false;
        idle.notify_all();
    }

public:
    void push(std::function<void()> task) {
        std::lock_guard lock(mutex);
        tasks.push_back(std::move(task));
        if (!std::exchange(is_draining, true)) arena.enqueue([this] { drain(); });
    }

    void wait() {
        std::unique_lock lock(mutex);
        idle.wait(lock, [this] { return !is_draining; });
    }

    // No slot is kept for the submitting thread, so that all cores compute.
    Queue() : arena(tbb::task_arena::automatic, 0) {}
};

int main() {
    int threads = tbb::info::default_concurrency() + 1;
    tbb::global_control workers(tbb::global_control::max_allowed_parallelism, threads);

    std::vector<float> xs(1 << 25, 1.5f);
    std::vector<float> ys(1 << 25, 0.5f);

    Queue queue;
    auto saxpy = [x = xs.data(), y = ys.data()](const tbb::blocked_range<int> &range) {
        for (int i = range.begin(), end = range.end(); i < end; i++) y[i] += 0.25f * x[i];
    };
    auto launch = [&](int n) {
        queue.push(
            [&saxpy, n] { tbb::parallel_for(tbb::blocked_range<int>(0, n, GRAIN_SIZE), saxpy); });
    };
    report_launches(DeviceKind::Cpu, launch, [&] { queue.wait(); });

    // Using the result keeps the compiler from removing the loops.
    return ys[0] < 1.0f;
}
