"""The steps on tables against pandas, NumPy and math.fsum. The argument is the backend."""

import math
import pathlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 30_000
BINS = 50
RANGE = (0.1, 7.3)

random = np.random.default_rng(18)
frame = pd.DataFrame(
    {
        "x": random.normal(0, 3, ROWS),
        "y": random.normal(0, 3, ROWS),
        "layer": random.integers(-2, 5, ROWS).astype("i2"),
        # Most of its groups are short, and a few are long.
        "cell": (random.pareto(0.7, ROWS) % 3000).astype("u8") + np.uint64(2**63),
        "tie": random.integers(-3, 4, ROWS).astype("f4") / 2,
        # Sums in any order of these differ in many bits.
        "weight": random.choice([-1, 1], ROWS) * random.lognormal(0, 25, ROWS),
        "adc": random.integers(-(2**62), 2**62, ROWS),
        "note": random.choice(["a", "b,c", None], ROWS),
    }
)
edges = np.linspace(*RANGE, BINS + 1)
frame.loc[:BINS, "x"] = edges
frame.loc[:BINS, "y"] = 0.0
frame.to_parquet("all.parquet")

CHAIN = f"""
parameters.cut = {{ default = 0.05 }}
steps = [
  {{ stage = "derive", with = {{ name = "r", value = "sqrt(x*x + y*y)" }} }},
  {{ stage = "filter", with = {{ where = "r > cut && layer != 3" }} }},
  {{ stage = "sort", with = {{ by = ["layer", "-tie"] }} }},
  {{ stage = "group", with = {{ by = ["layer", "cell"], sum = ["weight", "adc"], into = "cells" }} }},
  {{ stage = "histogram", with = {{ of = "r", bins = {BINS}, range = {list(RANGE)}, weight = "weight" }} }},
]
outputs = {{ rows = {{}}, cells = {{}}, histogram = {{}} }}
"""
pathlib.Path("chain.toml").write_text(CHAIN)


def septum(*arguments):
    command = ["septum", "run", "-q", "--backend", sys.argv[1], "--format", "parquet", *arguments]
    subprocess.run(command, check=True)


def read(folder, table):
    [path] = pathlib.Path(folder).glob(f"*{table}.parquet")
    return pd.read_parquet(path)


def select(rows):
    rows = rows.assign(r=np.sqrt(rows.x * rows.x + rows.y * rows.y))
    rows = rows[(rows.r > 0.05) & (rows.layer != 3)]
    return rows.sort_values(["layer", "tie"], ascending=[True, False], kind="stable")


def check_rows(found, expected):
    assert list(found.columns) == list(expected.columns), found.columns
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_exact=True)


def check_cells(found):
    groups = select(frame).groupby(["layer", "cell"])
    assert groups.size().max() > 1000 and groups.size().min() == 1
    assert list(zip(found.layer, found.cell, strict=True)) == list(groups.size().index)
    assert list(found["count"]) == list(groups.size())
    assert list(found.weight_sum) == [math.fsum(group) for _, group in groups.weight]
    assert list(found.adc_sum) == [float(sum(map(int, group))) for _, group in groups.adc]


def check_histogram(found, values, weights):
    assert list(found.low) == [-math.inf, *edges] and list(found.high) == [*edges, math.inf]
    bins = np.searchsorted(edges, values, side="right")
    in_bins = [np.asarray(weights, "f8")[bins == index] for index in range(BINS + 2)]
    assert list(found["count"]) == [len(own) for own in in_bins]
    assert list(found.sumw) == [math.fsum(own) for own in in_bins]
    assert list(found.sumw2) == [math.fsum(own * own) for own in in_bins]


def one_file_gives_what_pandas_does():
    septum("chain.toml", "all.parquet", "-o", "one")
    rows = select(frame)
    check_rows(read("one", "rows"), rows)
    check_cells(read("one", "cells"))
    check_histogram(read("one", "histogram"), rows.r, rows.weight)


def no_split_into_files_changes_the_merged_totals(cuts):
    folder = pathlib.Path(f"split{len(cuts)}")
    folder.mkdir()
    parts = {}
    for index, (start, end) in enumerate(zip([0, *cuts], [*cuts, ROWS], strict=True)):
        parts[f"{folder}/{index}.parquet"] = frame[start:end]
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pq.write_table(table[start:end], f"{folder}/{index}.parquet")

    merged = f"merged{len(cuts)}"
    septum("chain.toml", folder, "--merge", "-o", merged)
    for table in ["cells", "histogram"]:
        pd.testing.assert_frame_equal(read(merged, table), read("one", table), check_exact=True)

    rows = read(merged, "rows")
    expected = pd.concat(select(part).assign(source=name) for name, part in parts.items())
    assert list(rows.source) == list(expected.source)
    check_rows(rows.drop(columns="source"), expected.drop(columns="source"))


def each_item_of_a_list_is_a_row():
    counts = random.poisson(1.5, 2000)
    offsets = np.r_[0, np.cumsum(counts)].astype("i4")
    pt = random.exponential(3, offsets[-1]).astype("f4")
    charge = random.choice([-1, 1], offsets[-1]).astype("i4")
    weight = random.lognormal(0, 9, len(counts)).astype("f4")
    columns = {
        "weight": weight,
        "pt": pa.ListArray.from_arrays(offsets, pt),
        "charge": pa.ListArray.from_arrays(offsets, charge),
        "jets": pa.array([[1.0]] * len(counts)),
    }
    pq.write_table(pa.table(columns), "events.parquet", row_group_size=300)
    pathlib.Path("muons.toml").write_text(f"""
steps = [
  {{ stage = "filter", with = {{ where = "charge > 0" }} }},
  {{ stage = "group", with = {{ by = "event" }} }},
  {{ stage = "histogram", with = {{ of = "pt", bins = {BINS}, range = {list(RANGE)}, weight = "weight" }} }},
]
outputs = {{ groups = {{}}, histogram = {{}} }}""")

    septum("muons.toml", "events.parquet", "-o", "muons")
    events = np.repeat(np.arange(len(counts)), counts)[charge > 0]
    check_histogram(read("muons", "histogram"), pt[charge > 0], weight[events])
    numbers, sizes = np.unique(events, return_counts=True)
    assert list(read("muons", "groups").event) == list(numbers)
    assert list(read("muons", "groups")["count"]) == list(sizes)

    pq.write_table(pa.table({**columns, "event": np.arange(2000) * 7 + 5}), "numbered.parquet")
    septum("muons.toml", "numbered.parquet", "-o", "numbered")
    assert list(read("numbered", "groups").event) == list(numbers * 7 + 5)

    uneven = {"weight": [1, 1], "pt": [[1.0], [2.0, 3.0]], "charge": [[1], [1]]}
    pq.write_table(pa.table(uneven), "uneven.parquet")
    command = ["septum", "run", "muons.toml", "uneven.parquet", "-o", "uneven"]
    refused = subprocess.run(command, check=False, capture_output=True, text=True)
    assert refused.returncode == 1, refused
    assert all(word in refused.stderr for word in ["row 2", "`pt`", "`charge`"]), refused.stderr


one_file_gives_what_pandas_does()
no_split_into_files_changes_the_merged_totals([ROWS // 2])
no_split_into_files_changes_the_merged_totals([0, 1, 20, 20, 7001, 7300, 29_999])
each_item_of_a_list_is_a_row()
