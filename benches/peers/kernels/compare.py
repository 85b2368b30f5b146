#!/usr/bin/env python3
"""Times the kernels of kernels.c on one thread, beside their scalar form and ISPC. Needs NumPy and `ispc`.

Usage: compare.py SEPTUM [KERNEL...]
"""

import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from cases import HERE, Case, cases, write_workflow
from numpy.typing import NDArray

ROUNDS = 11
REPEATS = 5
ITEMS = 200_000


def time_septum(septum: Path, folder: Path, kernel: str, form: str) -> float:
    """The milliseconds of one launch. The result is left in a file that is named for the form."""
    arguments = f"run workflow.toml input.npy --threads 1 --repeat {REPEATS} -q --force --report report.json"
    own_arguments = ["-o", f"{form}.npy", "--set", f"rtc.form.*={form}"]
    subprocess.run([septum, *arguments.split(), *own_arguments], cwd=folder, check=True)
    timers = json.loads((folder / "report.json").read_text())["timers"]
    return float(next(timer["cpu_ms"] for timer in timers if timer["name"] == f"kernels.{kernel}"))


def time_ispc(library: ctypes.CDLL, kernel: str, case: Case, result: NDArray[Any]) -> float:
    arguments: list[object] = []
    for span in [*case.inputs.values(), *case.side_table.values(), result]:
        arguments += [ctypes.c_void_p(span.ctypes.data), len(span)]
    for _ in range(REPEATS):
        start = time.thread_time_ns()
        getattr(library, kernel)(*arguments)
    return (time.thread_time_ns() - start) / 1e6


def build_ispc(folder: Path) -> ctypes.CDLL:
    """For the widest vectors of this processor, with ISPC's usual fused products."""
    flags = ["-O3", "--pic", "--woff"]
    subprocess.run(["ispc", *flags, HERE / "kernels.ispc", "-o", "twins.o"], cwd=folder, check=True)
    subprocess.run(["cc", "-shared", "twins.o", "-o", "twins.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "twins.so"))


def compare(septum: Path, folder: Path, twins: ctypes.CDLL, kernel: str, case: Case) -> str:
    write_workflow(folder, kernel, case)
    from_ispc = np.zeros(case.rows or ITEMS, case.output_type)
    times, over_scalar, over_ispc = [], [], []
    for _ in range(ROUNDS):
        own = time_septum(septum, folder, kernel, "auto")
        times.append(own)
        over_scalar.append(time_septum(septum, folder, kernel, "scalar") / own)
        over_ispc.append(time_ispc(twins, kernel, case, from_ispc) / own)

    result = np.load(folder / "auto.npy")[case.output]
    if result.tobytes() != np.load(folder / "scalar.npy")[case.output].tobytes():
        sys.exit(f"{kernel}: the forms differ")
    # Fused products move a few points across the edge of the Mandelbrot set.
    if np.isclose(result, from_ispc, rtol=1e-4).mean() < 0.99:
        sys.exit(f"{kernel}: ISPC has another result")
    time_ms, scalar, ispc = map(statistics.median, (times, over_scalar, over_ispc))
    return f"| `{kernel}` | {time_ms:.2f} | {scalar:.2f}× | {ispc:.2f}× |"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    septum = Path(sys.argv[1]).resolve()
    all_cases = cases(ITEMS)
    print("| kernel | ms | its scalar form | ISPC |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        twins = build_ispc(Path(scratch))
        for kernel in sys.argv[2:] or all_cases:
            print(compare(septum, Path(scratch), twins, kernel, all_cases[kernel]), flush=True)


if __name__ == "__main__":
    main()
