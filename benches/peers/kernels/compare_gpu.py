#!/usr/bin/env python3
"""Times the kernels of kernels.c on an NVIDIA GPU, beside their twins in CUDA. Needs NumPy and CuPy.

Usage: compare_gpu.py SEPTUM [KERNEL...]
"""

import dataclasses
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from cases import HERE, Case, cases, write_workflow
from numpy.typing import NDArray

ROUNDS = 3
REPEATS = 5
ITEMS = 16_000_000
BLOCK_SIZE = 256
HISTOGRAM_BINS = (1, 100, 10_000, 1_000_000)


def time_septum(septum: Path, folder: Path, kernel: str) -> float:
    """The milliseconds of one launch. The result is left in output.npy."""
    arguments = f"run workflow.toml input.npy -c cuda --repeat {REPEATS} -q --force -o output.npy --report report.json"
    subprocess.run([septum, *arguments.split()], cwd=folder, check=True)
    timers = json.loads((folder / "report.json").read_text())["timers"]
    return float(next(timer["time_ms"] for timer in timers if timer["name"] == f"kernels.{kernel}"))


def time_twin(twin: cp.RawKernel, case: Case) -> tuple[float, NDArray[Any]]:
    """The milliseconds of one launch, and its result. A twin's sums are floats."""
    result = cp.zeros(case.rows or ITEMS, "f4" if case.rows else case.output_type)
    arguments: list[object] = []
    for span in [*case.inputs.values(), *case.side_table.values(), result]:
        arguments += [cp.asarray(span), np.uint32(len(span))]

    start = cp.cuda.Event()
    end = cp.cuda.Event()
    times = []
    for _ in range(REPEATS):
        result.fill(0)
        start.record()
        twin((ITEMS // BLOCK_SIZE,), (BLOCK_SIZE,), tuple(arguments))
        end.record()
        end.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, end))
    return float(min(times)), result.get()


def compare(septum: Path, folder: Path, twins: cp.RawModule, kernel: str, case: Case) -> str:
    write_workflow(folder, kernel, case)
    times = []
    speeds = []
    for _ in range(ROUNDS):
        times.append(time_septum(septum, folder, kernel))
        twin_ms, from_twin = time_twin(twins.get_function(kernel), case)
        speeds.append(twin_ms / times[-1])

    # Fused products move a few points across the edge of the Mandelbrot set, and a long sum of floats drifts.
    tolerance = 0.1 if case.rows else 1e-4
    if np.isclose(np.load(folder / "output.npy")[case.output], from_twin, rtol=tolerance).mean() < 0.99:
        sys.exit(f"{kernel}: the twin has another result")
    bins = f", {case.rows:,} bins" if case.rows else ""
    return f"| `{kernel}`{bins} | {statistics.median(times):.3f} | {statistics.median(speeds):.2f}× |"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    septum = Path(sys.argv[1]).resolve()
    all_cases = cases(ITEMS)
    twins = cp.RawModule(code=(HERE / "kernels.cu").read_text())
    print("| kernel | ms | CUDA |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for kernel in sys.argv[2:] or all_cases:
            for rows in HISTOGRAM_BINS if kernel == "histogram" else [None]:
                case = dataclasses.replace(all_cases[kernel], rows=rows)
                print(compare(septum, Path(scratch), twins, kernel, case), flush=True)


if __name__ == "__main__":
    main()
