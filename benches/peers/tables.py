#!/usr/bin/env python3
"""Times derive, filter and histogram on two threads beside NumPy, and `lookup` in ever larger tables.

Usage: tables.py SEPTUM
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROWS = 10_000_000
ROUNDS = 5
REPEATS = 3
BINS = 100
RANGE = (0, 200)
DIGIS = 50_000
SIDE_TABLE_ROWS = [2_500, 25_000, 250_000, 2_500_000]

Columns = dict[str, NDArray[Any]]

LOOKUP = """
tables.gains.path = "gains.npy"
steps = [{ stage = "lookup", with = { from = "gains", key = ["module", "channel"], columns = "gain" } }]
"""


def chain(weight: str) -> str:
    histogram = f'of = "r", bins = {BINS}, range = {list(RANGE)}, weight = "{weight}"'
    return f"""
        steps = [
          {{ stage = "derive", with = {{ name = "r", value = "sqrt(x*x + y*y)" }} }},
          {{ stage = "filter", with = {{ where = "r > 1 && layer != 3" }} }},
          {{ stage = "histogram", with = {{ {histogram} }} }},
        ]
        outputs.histogram = {{}}"""


def save(path: Path, columns: Columns) -> None:
    fields = [(name, values.dtype) for name, values in columns.items()]
    np.save(path, np.rec.fromarrays(list(columns.values()), dtype=fields))


def septum_ms(folder: Path, workflow: str, repeats: int = REPEATS) -> float:
    (folder / "workflow.toml").write_text(workflow)
    command = [str(Path(sys.argv[1]).resolve()), "run", "workflow.toml", "input.npy", "-q", "--force"]
    flags = ["--threads", "2", "--repeat", str(repeats), "--report", "report.json", "-o", "output.npy"]
    subprocess.run(command + flags, cwd=folder, check=True)
    return float(json.loads((folder / "report.json").read_text())["compute_ms"])


def numpy_sums(columns: Columns, weight: str, *, is_whole: bool) -> NDArray[Any]:
    """The sums of weights, which are not exact. If `is_whole`, it makes counts and sums of squares too."""
    x = columns["x"]
    y = columns["y"]
    r = np.sqrt(x * x + y * y)
    is_kept = (r > 1) & (columns["layer"] != 3)
    kept = r[is_kept]
    if not weight:
        return np.histogram(kept, BINS, RANGE)[0]

    weights = columns[weight][is_kept]
    if is_whole:
        np.histogram(kept, BINS, RANGE)
        np.histogram(kept, BINS, RANGE, weights=weights * weights)
    return np.histogram(kept, BINS, RANGE, weights=weights)[0]


def numpy_ms(columns: Columns, weight: str, *, is_whole: bool) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        numpy_sums(columns, weight, is_whole=is_whole)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def compare_chain(folder: Path, columns: Columns, weight: str) -> None:
    times = []
    whole_speeds = []
    part_speeds = []
    for _ in range(ROUNDS):
        times.append(septum_ms(folder, chain(weight)))
        whole_speeds.append(numpy_ms(columns, weight, is_whole=True) / times[-1])
        part_speeds.append(numpy_ms(columns, weight, is_whole=False) / times[-1])
    sums = np.load(folder / "output.npy")["sumw"][1:-1]
    np.testing.assert_allclose(sums, numpy_sums(columns, weight, is_whole=False), rtol=1e-2)

    print(
        f"| {columns['x'].dtype} | {'yes' if weight else 'no'} | {statistics.median(times):.0f} "
        f"| {statistics.median(whole_speeds):.1f}× | {statistics.median(part_speeds):.1f}× |"
    )


def compare_chains(folder: Path) -> None:
    print("| columns | weights | ms | speed against NumPy | against its `sumw` alone |\n|---|---|---|---|---|")
    random = np.random.default_rng(1)
    for dtype in ["f4", "f8"]:
        columns: Columns = {
            "x": random.normal(0, 50, ROWS).astype(dtype),
            "y": random.normal(0, 50, ROWS).astype(dtype),
            "weight": random.lognormal(0, 1, ROWS).astype(dtype),
            "layer": random.integers(0, 10, ROWS).astype("i4"),
        }
        save(folder / "input.npy", columns)
        for weight in ["", "weight"]:
            compare_chain(folder, columns, weight)


def compare_side_tables(folder: Path) -> None:
    print("\n| rows of the side table | ms for one event | ms for keys from all over it |\n|---|---|---|")
    for rows in SIDE_TABLE_ROWS:
        module, channel = np.divmod(np.arange(rows, dtype="i4"), 500)
        save(folder / "gains.npy", {"module": module, "channel": channel, "gain": np.ones(rows, "f4")})

        times = []
        for used_rows in [SIDE_TABLE_ROWS[0], rows]:
            picked = np.random.default_rng(1).integers(0, used_rows, DIGIS)
            save(folder / "input.npy", {"module": module[picked], "channel": channel[picked]})
            times.append(statistics.median(septum_ms(folder, LOOKUP, 101) for _ in range(ROUNDS)))
        print(f"| {rows} | {times[0]:.2f} | {times[1]:.2f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_chains(Path(folder))
        compare_side_tables(Path(folder))


if __name__ == "__main__":
    main()
