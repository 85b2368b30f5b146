#!/usr/bin/env python3
"""The figures of docs/performance.md that are measured through the command.

Usage: command.py SEPTUM FOLDER [PART...]

FOLDER has tiled.csv, hits.csv and small.csv, and may have the other inputs. The parts are memory, scaling, files, sort,
ranking, tune and host. The last needs the C++ example's program in $RECONSTRUCT. $SEPTUM_BACKEND picks the device.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from tables import save

ROUNDS = 5
MATRICES = 20
SORTED_KEYS = 1 << 24
HOST_PASSES = 4000
EXPERIMENT = Path(__file__).resolve().parents[2] / "examples/experiment"
SPARSE = {"dc": 3, "rhoc": 8, "dm": 5, "seed_dc": 5}
# The workflow and the parameters for each input.
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "tiled": ("clue", SPARSE),
    "layers": ("clue", SPARSE),
    "weights": ("clue", SPARSE),
    "small": ("clue", SPARSE),
    "dense": ("clue", {"dc": 1.5, "rhoc": 10}),
    "hits": ("tracker", {"field": 2}),
}
# A loop whose time follows $STEPS.
BUSY_KERNEL = """#include <septum.h>
KERNEL(busy, IN(f32, x0), OUT(f32, y)) {
    FOR_EACH(i, LEN(y)) {
        f32 value = x0[i];
        for (i32 step = 0; step < STEPS; step++) value = value * 0.5f + 1.0f;
        y[i] = value;
    }
}
"""


class Bench:
    """Runs the command in the current folder."""

    def __init__(self, program: Path, data: Path) -> None:
        self.program = program
        self.data = data

    def septum(self, *arguments: object) -> str:
        command = [str(self.program), *map(str, arguments), "-q"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def job(self, name: str, inputs: Iterable[object] = ()) -> list[object]:
        """The arguments for an input of the folder, or for other inputs with its parameters."""
        workflow, parameters = JOBS[name]
        flags = [f"--param={key}={value}" for key, value in parameters.items()]
        return [workflow, *(list(inputs) or [self.data / f"{name}.csv"]), *flags]

    def case(self, name: str, path: Path | None = None) -> str:
        workflow, parameters = JOBS[name]
        lines = [
            "[[cases]]",
            f'workflow = "{workflow}"',
            f"inputs = [{json.dumps(str(path or self.data / f'{name}.csv'))}]",
        ]
        lines += [f"parameters.{key} = {value}" for key, value in parameters.items()]
        return "\n".join(lines) + "\n"

    def cells(self, matrix: str) -> list[dict[str, Any]]:
        Path("matrix.toml").write_text(matrix)
        return list(json.loads(self.septum("bench", "matrix.toml", "--json"))["cells"])

    def report(self, *arguments: object) -> dict[str, Any]:
        self.septum("run", *arguments, "--force", "--report", "report.json")
        return dict(json.loads(Path("report.json").read_text()))

    def run_ms(self, *arguments: object) -> float:
        """The whole command, into a new folder `out`."""
        shutil.rmtree("out", ignore_errors=True)
        return time_ms(lambda: self.septum("run", *arguments, "-o", "out/"))

    def is_on_cpu(self) -> bool:
        return bool(self.report("clue", "-o", "sample/")["backend"] == "cpu")


def time_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def median_of(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(ROUNDS))


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def memory(bench: Bench) -> None:
    for name in JOBS:
        path = bench.data / f"{name}.csv"
        if path.exists():
            [cell] = bench.cells(bench.case(name))
            rows = len(path.read_text().splitlines()) - 1
            peak = f"{cell['peak_bytes'] / 1e6:.1f} MB, {cell['peak_bytes'] / rows:.0f} B a row"
            row(f"{name}: time, peak memory", f"{cell['median_ms']:.3g} ms, {peak}")


def ten_times(path: Path) -> Path:
    """The rows ten times over, as events that do not meet."""
    table = np.genfromtxt(path, "f4", delimiter=",", names=True)
    columns = {name: np.tile(table[name], 10) for name in table.dtype.names or ()}
    events = np.arange(10, dtype="i4").repeat(len(table))
    save(Path("ten.npy"), {**columns, "event": events})
    return Path("ten.npy").resolve()


def piled_up(path: Path) -> Path:
    """The hits ten times over in one frame, each copy turned around the beam."""
    table = np.genfromtxt(path, "f4", delimiter=",", names=True)
    turns = np.exp(0.61j * np.arange(10))
    xy = np.outer(turns, table["x"] + 1j * table["y"]).ravel()
    copied = {name: np.tile(table[name], len(turns)) for name in ("layer", "z")}
    save(Path("piled.npy"), {**copied, "x": xy.real.astype("f4"), "y": xy.imag.astype("f4")})
    return Path("piled.npy").resolve()


def scaling(bench: Bench) -> None:
    def speed(name: str, key: str, before: object, after: object) -> str:
        cells = bench.cells(f"config.{key} = {json.dumps([before, after])}\n{bench.case(name)}")
        times_ms = {cell["label"]: cell["median_ms"] for cell in cells}
        return f"{times_ms[f'{key}={before}'] / times_ms[f'{key}={after}']:.2f}×"

    for name in ("tiled", "hits"):
        if bench.is_on_cpu():
            row(f"{name}: two threads against one", speed(name, "threads", 1, 2))
            row(f"{name}: compiled at run time against prebuilt", speed(name, "rtc.mode", "never", "always"))
        once, tenfold = bench.cells(
            "repeats = 8\n" + bench.case(name) + bench.case(name, ten_times(bench.data / f"{name}.csv"))
        )
        growth = [f"{tenfold[key] / once[key]:.1f}×" for key in ("median_ms", "peak_bytes")]
        row(f"{name}: ten times the input: time, memory", ", ".join(growth))

    piled = bench.case("hits", piled_up(bench.data / "hits.csv"))
    once, tenfold = bench.cells("repeats = 3\n" + bench.case("hits") + piled)
    growth = [f"{tenfold[key] / once[key]:.0f}×" for key in ("median_ms", "peak_bytes")]
    row("hits: ten times the hits in one frame: time, memory", ", ".join(growth))


def write_events(folder: str, count: int, lines: list[str]) -> str:
    os.mkdir(folder)
    for index in range(count):
        Path(folder, f"{index}.csv").write_text("".join(lines))
    return folder


def files(bench: Bench) -> None:
    whole_ms = median_of(lambda: bench.run_ms(*bench.job("tiled")))
    row("the whole command on tiled, from CSV to CSV", f"{whole_ms:.0f} ms")

    os.mkdir("arrow")
    Path("copy.toml").write_text(
        'steps = [{ stage = "filter", with = { where = "weight == weight" } }]\noutputs.rows = {}'
    )
    bench.septum("run", "copy.toml", bench.data / "small.csv", "-o", "arrow/0.arrow")
    for index in range(1, 1000):
        shutil.copy("arrow/0.arrow", f"arrow/{index}.arrow")
    extra_ms = median_of(
        lambda: bench.run_ms(*bench.job("small", ["arrow"])) - bench.run_ms(*bench.job("small", ["arrow/0.arrow"]))
    )
    row("1,000 Arrow files of small, over one", f"{extra_ms:.0f} ms more")

    header, *points = (bench.data / "small.csv").read_text().splitlines(keepends=True)
    events = write_events("events", 3000, [header, *points[:1000]])
    joined = (f"{event},{point}" for event in range(3000) for point in points[:1000])
    Path("joined.csv").write_text(f"event,{header}" + "".join(joined))

    def apart_over_joined() -> float:
        apart_ms = bench.run_ms(*bench.job("small", [events]))
        shutil.rmtree("copy", ignore_errors=True)
        copy_ms = time_ms(lambda: subprocess.run(["cp", "-r", "out", "copy"], check=True))
        return apart_ms / (bench.run_ms(*bench.job("small", ["joined.csv"])) + copy_ms)

    row("3,000 CSV files, over one file plus `cp -r`", f"{median_of(apart_over_joined):.2f}×")
    many, few = (
        bench.job("small", [write_events(f"{count}", count, [header, *points[:100]])]) for count in (20_000, 2000)
    )
    row("20,000 files over 2,000", f"{median_of(lambda: bench.run_ms(*many) / bench.run_ms(*few)):.1f}×")


def sort(bench: Bench) -> None:
    keys = np.random.default_rng(1).integers(1 << 32, size=SORTED_KEYS, dtype="u4")
    save(Path("keys.npy"), {"key": keys})
    Path("sort.toml").write_text('steps = [{ stage = "sort", with = { by = "key" } }]\noutputs.rows = {}')
    report = bench.report("sort.toml", "keys.npy", "--repeat", ROUNDS, "-o", "sorted.npy")
    kernels_ms = sum(timer["time_ms"] for timer in report["timers"] if timer["name"].startswith("primitives."))
    row("the kernels of a sort of 2²⁴ keys", f"{kernels_ms:.3g} ms")


def ranking(bench: Bench) -> None:
    """A macro that no source reads makes identical cells."""
    Path("busy.c").write_text(BUSY_KERNEL)
    Path("busy.toml").write_text('plugins = ["busy.c"]\nsteps = [{ kernel = "busy.busy" }]')
    small = json.dumps(str(bench.data / "small.csv"))
    busy = f'cases = [{{ workflow = "busy.toml", inputs = [{small}] }}]'
    identical = "config.rtc.cache.max_size = ['1 GB', '2 GB', '3 GB', '4 GB']\n" + bench.case("dense")
    unequal = f"config.rtc.flags = [['-DSTEPS=1200'], ['-DSTEPS=1000']]\n{busy}"

    winners = sum(bench.cells(identical)[0]["is_winner"] for _ in range(MATRICES))
    row(f"winners in {MATRICES} matrices of four identical cells", str(winners))
    firsts = [bench.cells(unequal)[0] for _ in range(MATRICES)]
    found = sum(first["is_winner"] and "1000" in first["label"] for first in firsts)
    row(f"a cell with a fifth more work is found, of {MATRICES}", str(found))


def tune(bench: Bench) -> None:
    """From the defaults, and from blocks of 8 threads for every kernel."""
    kernels = json.loads(bench.septum("kernels", "--json"))
    free = [kernel["name"] for kernel in kernels if "BLOCK(" not in kernel["signature"]]
    Path("bad.toml").write_text("".join(f'rtc.launch."{name}" = 8\n' for name in free))
    Path("default.toml").touch()

    for name in ("tiled", "hits"):
        stacks = [["default"], ["bad"], ["default", "tuned"], ["bad", "mended"]]
        for start, result in stacks[2:]:
            bench.septum("tune", *bench.job(name), "-c", f"{start}.toml", "-o", f"{result}.toml")
        print(Path("tuned.toml").read_text(), file=sys.stderr)

        def compute_ms(stack: list[str], name: str = name) -> float:
            flags = [f"--config={file}.toml" for file in stack]
            return float(bench.report(*bench.job(name), *flags, "--repeat", 101, "-o", "tune/")["compute_ms"])

        rounds = [[compute_ms(stack) for stack in stacks] for _ in range(ROUNDS)]
        for index, stack in list(enumerate(stacks))[1:]:
            speed = statistics.median(times_ms[0] / times_ms[index] for times_ms in rounds)
            row(f"{name}: speed of {', then '.join(stack)} against the defaults", f"{speed:.2f}×")


def host(bench: Bench) -> None:
    """Set this beside `experiment, submitted` of the bench `events`."""
    program = os.environ.get("RECONSTRUCT")
    if not program:
        print("the C++ example is left out: $RECONSTRUCT is not set", file=sys.stderr)
        return
    bench.septum("generate", EXPERIMENT, "-o", "digis/1.csv")
    bench.septum("generate", EXPERIMENT, "-p", "table=gains", "-o", "gains/1.csv")
    command = [program, str(EXPERIMENT), "gains", str(HOST_PASSES), "digis/1.csv"]
    row("the C++ example", subprocess.run(command, check=True, capture_output=True, text=True).stderr.strip())


def main() -> None:
    parts = {part.__name__: part for part in (memory, scaling, files, sort, ranking, tune, host)}
    if len(sys.argv) < 3 or not parts.keys() >= set(sys.argv[3:]):
        sys.exit(__doc__)
    bench = Bench(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
    print("| through the command | |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[3:] or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
