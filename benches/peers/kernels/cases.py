"""The inputs of the kernels in kernels.c, and the workflows that run them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent

Columns = dict[str, NDArray[Any]]


@dataclass
class Case:
    """A kernel's spans, in the order of its signature."""

    inputs: Columns
    output: str
    output_type: str
    side_table: Columns = field(default_factory=dict)
    # That of the output, if it is not that of the inputs.
    rows: int | None = None


def cases(items: int) -> dict[str, Case]:
    """`items` is a multiple of 500, which is the width of the images."""
    random = np.random.default_rng(1)

    def uniform(low: float, high: float, count: int = items, dtype: str = "f4") -> NDArray[Any]:
        return random.uniform(low, high, count).astype(dtype)

    re, im = np.meshgrid(np.linspace(-2, 1, 500, dtype="f4"), np.linspace(-1, 1, items // 500, dtype="f4"))
    counts = random.poisson(3, items).astype("u4")
    lists = {"first": (np.cumsum(counts) - counts).astype("u4"), "count": counts}
    matrices = {"spread": uniform(1, 2, dtype="f8"), "decay": uniform(1, 2, dtype="f8")}
    return {
        "escape": Case({"re": re.ravel(), "im": im.ravel()}, "steps", "u4"),
        "search": Case({"value": uniform(0, 1)}, "bin", "u4", {"edges": np.sort(uniform(0, 1, 1000))}),
        "blur": Case({"image": uniform(0, 1)}, "blurred", "f4"),
        "cholesky": Case(matrices, "determinant", "f8"),
        "short_lists": Case(lists, "total", "f4", {"values": uniform(0, 1, int(counts.sum()))}),
        "normalise": Case({"value": uniform(0, 1)}, "share", "f4"),
        "histogram": Case({"value": uniform(0, 1), "weight": uniform(0, 2)}, "sums", "f8", rows=100),
    }


def write_workflow(folder: Path, kernel: str, case: Case) -> None:
    def save(name: str, columns: Columns) -> None:
        table = np.empty(len(next(iter(columns.values()))), [(key, own.dtype) for key, own in columns.items()])
        for key, values in columns.items():
            table[key] = values
        np.save(folder / name, table)

    save("input.npy", case.inputs)
    lines = [f"plugins = [{json.dumps(str(HERE / 'kernels.c'))}]", "[[steps]]", f"kernel = '{kernel}'"]
    if case.rows is not None:
        lines += ["into = 'result'", f"rows = {case.rows}"]
    if case.side_table:
        save("side.npy", case.side_table)
        lines += [f"with.{name} = 'side.{name}'" for name in case.side_table]
        lines += ["[tables.side]", "path = 'side.npy'"]
    (folder / "workflow.toml").write_text("\n".join(lines))
