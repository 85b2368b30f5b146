"""Binary files as pandas, pyarrow and NumPy write them.

Nothing is misread, and nothing changes on its way.
"""

import datetime as dt
import decimal
import io
import resource
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

X = [0.0, 0.5, 9.0]
LABELS = b"cluster_id,is_seed\n0,0\n0,1\n-1,0\n"
PLAIN = pa.table({"x": X})


def run(*arguments, memory=None):
    def limit():
        if memory:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

    command = ["septum", "run", "clue", "-q", "-p", "dc=1", "-p", "rhoc=1.2", *arguments]
    return subprocess.run(command, capture_output=True, check=False, preexec_fn=limit)


def ok(*arguments):
    ran = run(*arguments)
    assert ran.returncode == 0, (arguments, ran.stderr)
    return ran.stdout


def refused(words, *arguments, memory=None):
    ran = run(*arguments, memory=memory)
    message = ran.stderr.decode()
    assert ran.returncode == 1 and all(word in message for word in words), (
        arguments,
        ran.returncode,
        message,
    )
    assert "damaged" in words or "damaged" not in message, message


def stream(table, **options):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, **options)
    return sink.getvalue()


def carried_columns_keep_their_type_values_and_nulls():
    moment = dt.datetime(2024, 3, 31, 1, 30, tzinfo=dt.UTC)
    columns = {
        "long": pa.array([1, None, 2**60 + 1]),
        "small": pa.array([1, 2, None], pa.uint8()),
        "real": pa.array([1.5, None, float("inf")], pa.float32()),
        "half": pa.array(np.array([1, 2, 0.1], np.float16)),
        "flag": pa.array([True, None, False]),
        "utc": pa.array([moment, None, moment], pa.timestamp("us", "UTC")),
        "zoned": pa.array([moment] * 3, pa.timestamp("ns", "Europe/Zurich")),
        "day": pa.array([moment.date(), None, None]),
        "span": pa.array([1, 2, None], pa.duration("ms")),
        "money": pa.array([decimal.Decimal("1.10"), None, decimal.Decimal("-3.00")]),
        "list": pa.array([[1, None], None, []]),
        "record": pa.array([{"a": 1, "b": "c"}, None, {"a": None, "b": ""}]),
        "string": pa.array(["", None, "=1+1"]),
        "bytes": pa.array([b"\xff", b"1", None]),
        "kind": pa.array(["p", None, "q"]).dictionary_encode(),
        "nothing": pa.nulls(3),
    }
    table = pa.table({"x": X, **columns})
    pq.write_table(table, "rich.parquet", row_group_size=2)
    pyarrow.feather.write_feather(table, "rich.arrow", chunksize=2)
    for source in ["rich.parquet", "rich.arrow"]:
        for output, read in [("o.parquet", pq.read_table), ("o.arrow", pyarrow.feather.read_table)]:
            ok(source, "--keep", "all", "-o", output)
            found = read(output)
            for name, column in columns.items():
                assert found[name].type == column.type, (source, output, name, found[name].type)
                assert found[name].to_pylist() == column.to_pylist(), (source, output, name)
        first = ok(source, "--keep", "long,flag,utc,zoned,money,bytes,kind").splitlines()[1]
        expected = b"1,true,2024-03-31T01:30:00Z,2024-03-31T03:30:00+02:00,1.10,\xff,p,0,0"
        assert first == expected, first
        refused(["`long`", "missing values"], source, "--keep", "long", "-o", "o.npy")
        refused(["`long`", "row 2", "missing"], source, "-p", "weight=long")
        refused(["`list`"], source, "-p", "weight=list")


def what_parquet_would_change_is_converted_or_refused():
    def kept(column, output="o.parquet", write=pyarrow.feather.write_feather, **options):
        write(PLAIN.append_column("c", column), "in.bin", **options)
        ok("in.bin", "--keep", "c", "-o", output)
        if output.endswith("parquet"):
            return pq.read_table(output)["c"].to_pylist()
        return Path(output).read_text()

    moment = dt.datetime(2020, 1, 2, tzinfo=dt.UTC)
    assert kept(pa.array([[moment]] * 3, pa.list_(pa.timestamp("s", "UTC")))) == [[moment]] * 3
    keys = pa.array([1, 0, 1], pa.int8())
    assert kept(pa.DictionaryArray.from_arrays(keys, pa.array(["p", "q"], pa.string_view()))) == [
        "q",
        "p",
        "q",
    ]
    flags = pa.DictionaryArray.from_arrays(keys, pa.array([False, True]))
    assert kept(flags, write=pq.write_table) == [True, False, True]
    uuids = pa.ExtensionArray.from_storage(pa.uuid(), pa.array([bytes(16)] * 3, pa.binary(16)))
    assert kept(uuids, "o.csv").splitlines()[1] == "0" * 32 + ",0,0"

    grades = pa.DictionaryArray.from_arrays(keys, pa.array(["low", "high"]), ordered=True)
    pq.write_table(
        PLAIN.append_column("c", grades).append_column("b", pa.array([b"\0"] * 3)),
        "odd.parquet",
    )
    refused(["`c`", "order"], "odd.parquet", "--keep", "c", "-o", "o.parquet")
    refused(["`b`", "NUL"], "odd.parquet", "--keep", "b", "-o", "o.csv")

    spark = {
        "write": pq.write_table,
        "use_deprecated_int96_timestamps": True,
        "store_schema": False,
    }
    first_row = kept(pa.array([moment] * 3), "o.csv", **spark).splitlines()[1]
    assert first_row == "2020-01-02T00:00:00,0,0"
    far = PLAIN.append_column("c", pa.array([moment.replace(year=9999)] * 3))
    pq.write_table(far, "far.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    refused(["`c`", "2262"], "far.parquet", "--keep", "c")

    pq.write_to_dataset(
        PLAIN.append_column("k", pa.array([1, 2, None])),
        "hive",
        partition_cols=["k"],
    )
    ok("hive", "--keep", "k", "-o", "o.parquet")
    assert pq.read_table("o.parquet")["k"].to_pylist() == [1, 2, None]


def numpy_keeps_its_types():
    types = [
        ("x", "f8"),
        ("t_µs", "i2"),
        ("Δ", "?"),
        ("h", "f2"),
        ("s", "S2"),
        ("u", "U2"),
        ("t", "M8[us]"),
    ]
    array = np.zeros(3, [*types, ("m", "f4", (12, 12))])
    array["x"], array["t_µs"], array["Δ"] = X, 7, [True, False, True]
    array["s"], array["u"], array["t"] = b"E\xff", "üx", ["2020-01-01", "NaT", "1960-01-01"]
    array["m"] = np.arange(144).reshape(12, 12)
    np.save("rich.npy", array)
    ok("rich.npy", "--keep", "all", "-o", "o.npy")
    found = np.load("o.npy")
    for name, _ in types:
        assert found[name].dtype == array[name].dtype, name
        assert found[name].tobytes() == array[name].tobytes(), name
    assert (found["m1_11"][0], found["m11_1"][0]) == (23, 133)

    # Its header is Latin-1, and the other's UTF-8.
    latin = np.zeros(3, [("x", "f8"), ("t_µs", "i2"), ("c", "c16")])
    latin["x"] = X
    np.save("latin.npy", latin)
    assert ok("latin.npy", "--keep", "t_µs").startswith("t_µs,cluster_id,is_seed\n0,0,0\n".encode())
    refused(["`c`", "c16"], "latin.npy", "--keep", "all")


def byte_strings_are_read_as_the_text_that_they_hold():
    pq.write_table(PLAIN.append_column("weight", pa.array([b"1", b"2", b"0.5"])), "bytes.parquet")
    rows = ok("bytes.parquet", "-p", "details=true").splitlines()[1:]
    assert [row.split(b",")[2] for row in rows] == [b"2.0", b"2.5", b"0.5"]


def an_index_that_pandas_stores_as_a_range_is_a_column():
    frame = pd.DataFrame({"x": X}, index=pd.RangeIndex(5, 11, 2, name="event"))
    frame.to_parquet("index.parquet", row_group_size=2)
    pyarrow.feather.write_feather(pa.Table.from_pandas(frame), "index.arrow", chunksize=2)
    for name in ["index.parquet", "index.arrow"]:
        assert ok(name, "--keep", "event") == b"event,cluster_id,is_seed\n5,-1,0\n7,-1,0\n9,-1,0\n"


def no_row_vanishes():
    whole = stream(PLAIN, max_chunksize=1)
    for end in range(8, len(whole), 8):
        Path("cut.arrow").write_bytes(whole[:end])
        refused(["damaged"], "cut.arrow")
    Path("twice.arrow").write_bytes(whole + whole)
    refused(["left over"], "twice.arrow")
    pyarrow.feather.write_feather(PLAIN, "once.feather")
    Path("twice.feather").write_bytes(Path("once.feather").read_bytes() * 2)
    refused(["one table"], "twice.feather")

    # In the footer, the file's count of rows comes just before its list of one row group.
    pq.write_table(PLAIN, "count.parquet")
    counted = Path("count.parquet").read_bytes()
    assert counted.count(b"\x16\x06\x19\x1c") == 1
    Path("count.parquet").write_bytes(counted.replace(b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c"))
    assert pq.read_metadata("count.parquet").num_rows == 0
    assert ok("count.parquet") == LABELS


def a_wrong_checksum_is_noticed():
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(PLAIN, "sum.parquet", write_page_checksum=True, **options)
    assert ok("sum.parquet") == LABELS
    original = Path("sum.parquet").read_bytes()
    flipped = original.replace(np.float64(9).tobytes(), np.float64(-9).tobytes())
    Path("sum.parquet").write_bytes(flipped)
    refused(["damaged", "checksum"], "sum.parquet")


def ordinary_files_are_read_or_named():
    pq.write_table(PLAIN, "brotli.parquet", compression="brotli")
    assert ok("brotli.parquet") == LABELS
    Path("parts.parquet").mkdir()
    written = []
    for index, part in enumerate([PLAIN[:1], PLAIN[1:]]):
        pq.write_table(part, f"parts.parquet/part.{index}.parquet", metadata_collector=written)
        written[-1].set_file_path(f"part.{index}.parquet")
    pq.write_metadata(PLAIN.schema, "parts.parquet/_metadata", written)
    assert ok("parts.parquet") == LABELS
    refused(["name their folder"], "parts.parquet/_metadata")
    Path("old.feather").write_bytes(b"FEA1\0\0\0\0FEA1")
    refused(["Feather version 1"], "old.feather")

    # Polars' 128-bit integers: the buffers of a 16-byte decimal, under the type of a wider `int64`.
    def with_column(values):
        return stream(PLAIN.append_column("wide", values))

    narrow = with_column(pa.array([1, 2, 3], pa.int64()))
    wide = with_column(pa.array([1, 2, 3], pa.decimal128(9, 0)))
    schema = narrow[: 8 + int.from_bytes(narrow[4:8], "little")]
    assert schema.count(b"\x01\x40\0\0\0") == 1
    batches = wide[8 + int.from_bytes(wide[4:8], "little") :]
    Path("int128.arrow").write_bytes(schema.replace(b"\x01\x40\0\0\0", b"\x01\x80\0\0\0") + batches)
    assert ok("int128.arrow") == LABELS
    refused(["`wide`", "int128"], "int128.arrow", "--keep", "all")


def what_unpacks_past_the_limit_is_refused_in_little_memory():
    rows = 20_000
    repeated = pa.DictionaryArray.from_arrays(
        pa.array([0] * rows, pa.int32()),
        pa.array(["a" * 100_000]),
    )
    table = pa.table({"x": np.arange(rows, dtype="f4"), "note": repeated})
    pq.write_table(table, "bomb.parquet", store_schema=False, write_statistics=False)
    pyarrow.feather.write_feather(table, "bomb.arrow")
    zeros = pa.table({"x": np.zeros(40_000_000, "f4")})
    pq.write_table(zeros, "zeros.parquet")
    pyarrow.feather.write_feather(zeros, "zeros.arrow", compression="zstd")
    for name in ["bomb.parquet", "bomb.arrow", "zeros.parquet", "zeros.arrow"]:
        limit = ["--keep", "all", "--max-input-size", "50MiB", "--threads", "1"]
        refused(["50 MiB"], name, *limit, memory=200 << 20)


carried_columns_keep_their_type_values_and_nulls()
what_parquet_would_change_is_converted_or_refused()
numpy_keeps_its_types()
byte_strings_are_read_as_the_text_that_they_hold()
an_index_that_pandas_stores_as_a_range_is_a_column()
no_row_vanishes()
a_wrong_checksum_is_noticed()
ordinary_files_are_read_or_named()
what_unpacks_past_the_limit_is_refused_in_little_memory()
