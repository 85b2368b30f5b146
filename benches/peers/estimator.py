#!/usr/bin/env python3
"""Times `CLUE.fit_predict` on the points of a CSV file, and a tiny launch.

Usage: estimator.py TILED.csv [gpu]

On the CPU the peer is CLUEstering, from NumPy arrays to NumPy arrays. With `gpu` the arrays are CuPy's, and the peer
of the launch is CuPy's RawKernel.
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import septum
from numpy.typing import NDArray

ROUNDS = 21
RULE = {"dc": 3.0, "rhoc": 8.0, "dm": 5.0, "seed_dc": 5.0}
TINY_LEN = 64
LAUNCHES = 5000
SOURCE = """
KERNEL(saxpy, IN(f32, x), INOUT(f32, y, LEN(x)), VALUE(f32, a)) { FOR_EACH(i, LEN(x)) y[i] += a * x[i]; }
KERNEL(checked, IN(f32, x), INOUT(f32, y), VALUE(f32, a)) { FOR_EACH(i, LEN(y)) y[i] += a * x[i]; }
"""
RAW_SOURCE = """
extern "C" __global__ void saxpy(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""

Work = Callable[[], object]


def time_ms(work: Work, repeats: int = 1, finish: Work = lambda: None) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    finish()
    return (time.perf_counter() - start) * 1e3 / repeats


def launch_us(launch: Work, finish: Work = lambda: None) -> float:
    return 1e3 * time_ms(launch, LAUNCHES, finish)


def compare(job: str, own: Callable[[], float], peer: Callable[[], float]) -> None:
    pairs = [(own(), peer()) for _ in range(1 + ROUNDS)][1:]
    own_time, peer_time = map(statistics.median, zip(*pairs))
    speed = statistics.median(theirs / ours for ours, theirs in pairs)
    print(f"| {job} | {own_time:.3g} | {peer_time:.3g} | {speed:.2f}× |", flush=True)


def fit_predict(points: Any, weights: Any) -> Any:
    return septum.CLUE(RULE["dc"], RULE["rhoc"], RULE["dm"], RULE["seed_dc"]).fit_predict(points, sample_weight=weights)


def fastest_cluestering(points: NDArray[Any], weights: NDArray[Any]) -> Work:
    """At the best of its CPU backends and tile sizes. It gets its columns as it wants them, which septum does not."""
    import CLUEstering

    columns = np.vstack([points.T, weights])

    def call(backend: str, points_per_tile: int) -> Any:
        return CLUEstering.clusterer(*RULE.values(), ppbin=points_per_tile).fit_predict(columns, backend)

    choices = itertools.product(("cpu tbb", "cpu openmp"), (1, 2, 4, 8, 16))
    fastest = min((partial(call, *choice) for choice in choices), key=lambda work: min(time_ms(work), time_ms(work)))
    if (fastest() == -1).sum() != (fit_predict(points, weights) == -1).sum():
        sys.exit("CLUEstering has other outliers")
    return fastest


def on_cpu(points: NDArray[Any], weights: NDArray[Any]) -> None:
    for dtype in ("float32", "float64"):
        arrays = (points.astype(dtype), weights.astype(dtype))
        peer = fastest_cluestering(*arrays)
        compare(
            f"`fit_predict` on {dtype}, ms", partial(time_ms, partial(fit_predict, *arrays)), partial(time_ms, peer)
        )

    x = np.ones(TINY_LEN, "f4")
    launch = partial(septum.compile(SOURCE).saxpy, x, x.copy(), 2.0)
    print(f"| tiny launch and wait, µs | {statistics.median(launch_us(launch) for _ in range(5)):.3g} | | |")


def on_gpu(points: NDArray[Any], weights: NDArray[Any]) -> None:
    import cupy

    finish = cupy.cuda.Device().synchronize
    expected = fit_predict(points, weights)
    for dtype in ("float32", "float64"):
        work = partial(fit_predict, cupy.asarray(points, dtype), cupy.asarray(weights, dtype))
        if (work().get() != expected).any():
            sys.exit("the GPU has other clusters")
        median_ms = statistics.median(time_ms(work, 1, finish) for _ in range(10 * ROUNDS))
        print(f"| `fit_predict` on {dtype}, ms | {median_ms:.3g} | | |")

    x = cupy.ones(TINY_LEN, "f4")
    y = cupy.ones(TINY_LEN, "f4")
    module = septum.compile(SOURCE)
    raw = partial(cupy.RawKernel(RAW_SOURCE, "saxpy"), (1,), (256,), (x, y, np.float32(2), np.int32(TINY_LEN)))
    for job, kernel in (("tiny launch, µs", module.saxpy), ("the same with a check, so awaited", module.checked)):
        compare(job, partial(launch_us, partial(kernel, x, y, 2.0), finish), partial(launch_us, raw, finish))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    table = np.loadtxt(sys.argv[1], "f4", delimiter=",", skiprows=1)
    print("| job | septum | peer | speed |\n|---|---|---|---|")
    measure = on_gpu if sys.argv[2:] == ["gpu"] else on_cpu
    measure(np.ascontiguousarray(table[:, :2]), np.ascontiguousarray(table[:, 2]))


if __name__ == "__main__":
    main()
