"""Tables that come through Arrow's C stream interface."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import septum

# A scanner pulls from the generator on a thread of pyarrow's, which needs the GIL.
SCAN = """
import pyarrow as pa, pyarrow.dataset, septum
batch = pa.record_batch({"x": [1.0, 2.0]})
scanner = pa.dataset.Scanner.from_batches((batch for _ in range(200)), schema=batch.schema)
assert len(septum.run("w.toml", scanner.to_reader())["rows"]["twice"]) == 400
"""


@pytest.fixture(autouse=True)
def workflow(in_own_folder):
    Path("w.toml").write_text('steps = [{ stage = "derive", with = { name = "twice", value = "2 * x" } }]')


def twice(table):
    return septum.run("w.toml", table)["rows"]["twice"].tolist()


def test_buffers_need_no_alignment():
    values = pa.py_buffer(b"\0" + np.array([1.0, 2.0]).tobytes()).slice(1)
    assert twice(pa.table({"x": pa.Array.from_buffers(pa.float64(), 2, [None, values])})) == [2, 4]


def test_slices_are_read_from_their_offsets():
    rows = pa.array([{"x": float(row), "name": "ab", "place": {"cell": {"u": row}}} for row in range(4)])
    assert twice(pa.chunked_array([rows.slice(1, 2), rows.slice(2, 0), rows.slice(3)])) == [2, 4, 6]
    assert twice(pa.Table.from_struct_array(rows).slice(2)) == [4, 6]


def test_what_is_no_table_is_refused():
    with pytest.raises(septum.ArgumentError, match="null as a whole"):
        twice(pa.chunked_array([pa.array([{"x": 1.0}, None])]))
    with pytest.raises(septum.ArgumentError, match="a table is a struct array"):
        twice(pa.chunked_array([[1.0]]))


def test_a_stream_that_fails_gives_its_message():
    batch = pa.record_batch({"x": [1.0]})

    def batches():
        yield batch
        raise OSError("the tape has torn")

    with pytest.raises(septum.InputError, match="the tape has torn"):
        twice(pa.RecordBatchReader.from_batches(batch.schema, batches()))


def test_a_stream_may_wait_for_another_python_thread():
    subprocess.run([sys.executable, "-c", SCAN], check=True, timeout=120)
