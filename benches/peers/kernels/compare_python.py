#!/usr/bin/env python3
"""Times the plain kernels of kernels.c from Python, beside their twins in Numba and Warp.

Usage: compare_python.py [KERNEL...]. It needs the packages septum, numba and warp-lang.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numba_twins
import numpy as np
import septum
import warp_twins
from cases import HERE, Case, cases
from numpy.typing import NDArray

ROUNDS = 21
ITEMS = 1_000_000
PLAIN_KERNELS = ("escape", "search", "blur", "cholesky", "short_lists", "histogram")
# Threads that spin after one library's call must not slow the next library's.
PAUSE_SECONDS = 0.02

Launch = Callable[[], object]
Binder = Callable[[str, list[NDArray[Any]]], Launch]


def time_ms(launch: Launch) -> float:
    time.sleep(PAUSE_SECONDS)
    launch()
    start = time.perf_counter()
    launch()
    return (time.perf_counter() - start) * 1e3


def bind_and_run(bind: Binder, kernel: str, case: Case) -> tuple[Launch, NDArray[Any]]:
    result = np.zeros(case.rows or ITEMS, case.output_type)
    launch = bind(kernel, [*case.inputs.values(), *case.side_table.values(), result])
    launch()
    return launch, result.copy()


def compare(peer_name: str, bind_peer: Binder, threads: int, kernels: dict[str, Case]) -> None:
    module = septum.compile(HERE / "kernels.c", {"threads": threads})
    print(f"\n| {peer_name}, {threads} threads | septum, ms | peer, ms | speed |\n|---|---|---|---|")
    speeds = []
    for kernel, case in kernels.items():
        own, expected = bind_and_run(lambda name, arrays: partial(getattr(module, name), *arrays), kernel, case)
        peer, result = bind_and_run(bind_peer, kernel, case)
        # Fused products move a few points across the edge of the Mandelbrot set.
        if np.isclose(result, expected, rtol=1e-4).mean() < 0.99:
            sys.exit(f"{kernel}: {peer_name} has another result")

        pairs = [(time_ms(own), time_ms(peer)) for _ in range(ROUNDS)]
        own_ms, peer_ms = map(statistics.median, zip(*pairs))
        speeds.append(statistics.median(theirs / ours for ours, theirs in pairs))
        print(f"| `{kernel}` | {own_ms:.2f} | {peer_ms:.2f} | {speeds[-1]:.2f}× |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(speeds):.2f}× |")


def main() -> None:
    all_cases = cases(ITEMS)
    kernels = {name: all_cases[name] for name in sys.argv[1:] or PLAIN_KERNELS}
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        compare("Numba", partial(numba_twins.bind, threads), threads, kernels)
    compare("Warp", warp_twins.bind, 1, kernels)


if __name__ == "__main__":
    main()
