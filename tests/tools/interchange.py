"""Writes tables with the defaults of NumPy, pandas and pyarrow, and reads septum's with them."""

import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

random = np.random.default_rng(1)
plain = random.integers(0, 400, (300, 2)) / 8
frame = pd.DataFrame(plain, columns=["x0", "x1"])
rich = frame.assign(
    note=["=a,\n'b'", "ü"] * 150,
    gap=[None, 1.5] * 150,
    kind=pd.Categorical(["p", "q"] * 150),
    when=pd.Timestamp("2020-01-01"),
    flag=True,
).set_axis(range(900, 600, -1))
table = pa.Table.from_pandas(rich).append_column("list", pa.array([[1]] * 300))


def septum(*arguments):
    command = ["septum", "run", "clue", "-q", "-p", "dc=3", "-p", "rhoc=3", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_stream(path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


padded = np.zeros(300, np.dtype([("tag", "S3"), ("x", ">f8", (2,)), ("z1", "c8")], align=True))
padded["x"] = plain
writers = {
    "plain.npy": lambda path: np.save(path, plain),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(plain)),
    "half.npy": lambda path: np.save(path, plain.astype(">f2")),
    "records.npy": lambda path: np.save(path, frame.to_records()),
    "padded.npy": lambda path: np.save(path, padded),
    "numpy.txt": lambda path: np.savetxt(path, plain, header="x0 x1"),
    "pandas.csv": rich.to_csv,
    "pandas.csv.gz": rich.to_csv,
    "pandas.parquet": rich.to_parquet,
    "pandas.feather": rich.to_feather,
    "arrow.csv": lambda path: pyarrow.csv.write_csv(table.drop_columns("list"), path),
    "arrow.feather": lambda path: pyarrow.feather.write_feather(table, path),
    "arrow.stream": write_stream,
}
for codec in ["snappy", "zstd", "gzip", "lz4"]:
    writers[f"{codec}.parquet"] = lambda path, codec=codec: pyarrow.parquet.write_table(
        table,
        path,
        compression=codec,
    )

frame.to_csv("clean.csv", index=False)
expected = septum("clean.csv")
assert b"\n2," in expected
for name, write in writers.items():
    write(name)
    assert septum(name) == expected, name

septum("clean.csv", "-o", "expected.csv")
labels = pd.read_csv("expected.csv")
readers = {
    "out.npy": lambda path: pd.DataFrame(np.load(path)),
    "out.parquet": pd.read_parquet,
    "out.arrow": pd.read_feather,
    "out.tsv.gz": lambda path: pd.read_csv(path, sep="\t"),
}
for name, read in readers.items():
    septum("pandas.parquet", "--keep", "x1,note", "-o", name)
    found = read(name)
    assert (found[labels.columns] == labels).all().all(), name
    assert (found["x1"] == frame["x1"]).all(), name
    assert [text.lstrip("'") for text in found["note"]] == list(rich["note"]), name
