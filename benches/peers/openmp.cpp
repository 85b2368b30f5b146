// A parallel loop, which has ended when it returns.
#include "timing.h"

int main() {
    std::vector<float> xs(1 << 25, 1.5f);
    std::vector<float> ys(1 << 25, 0.5f);

    auto launch = [x = xs.data(), y = ys.data()](int n) {
#pragma omp parallel for simd schedule(static)
        for (int i = 0; i < n; i++) y[i] += 0.25f * x[i];
    };
    report_launches(DeviceKind::Cpu, launch, [] {});

    // Using the result keeps the compiler from removing the loops.
    return ys[0] < 1.0f;
}
