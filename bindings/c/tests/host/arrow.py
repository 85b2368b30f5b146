"""Arrow's C data interface, against pyarrow. The arguments are the library and scale.toml."""

import ctypes
import sys

import pyarrow as pa

septum = ctypes.CDLL(sys.argv[1])
septum.septum_last_error.restype = ctypes.c_char_p


def ok(status):
    assert status == 0, septum.septum_last_error()


def refused(status, words):
    assert status != 0 and words in septum.septum_last_error(), septum.septum_last_error()


def new(function, *arguments):
    handle = ctypes.c_void_p()
    ok(function(*arguments, ctypes.byref(handle)))
    return handle


class Structs:
    """Room for an ArrowSchema and an ArrowArray."""

    def __init__(self, exported=None):
        self.schema = (ctypes.c_uint64 * 9)()
        self.array = (ctypes.c_uint64 * 10)()
        if exported is not None:
            exported._export_to_c(ctypes.addressof(self.array), ctypes.addressof(self.schema))

    def release_schema(self):
        pa.Field._import_from_c(ctypes.addressof(self.schema))


def give(function, *arguments, exported):
    structs = Structs(exported)
    status = function(*arguments, structs.schema, structs.array)
    structs.release_schema()
    return status


def run(engine, digis):
    gains = pa.record_batch({"channel": [7, 9], "gain": [2.0, 10.0]})
    conditions = new(septum.septum_conditions_new)
    ok(give(septum.septum_conditions_arrow, conditions, exported=gains))
    event = new(septum.septum_event_new)
    ok(give(septum.septum_event_arrow, event, b"input", exported=digis))
    ok(septum.septum_event_conditions(event, b"gains", conditions))
    septum.septum_conditions_free(conditions)

    result = ctypes.c_void_p()
    status = septum.septum_run(engine, event, ctypes.byref(result))
    septum.septum_event_free(event)
    if status != 0:
        return septum.septum_last_error()

    out = Structs()
    ok(septum.septum_result_arrow(result, b"digis", out.schema, out.array))
    septum.septum_result_free(result)
    addresses = ctypes.addressof(out.array), ctypes.addressof(out.schema)
    return pa.RecordBatch._import_from_c(*addresses).to_pydict()


def slices_of_batches_and_of_struct_arrays_are_read_from_their_offsets(engine):
    digis = pa.record_batch({"channel": [0, 9, 7, 9], "adc": [None, 1.0, 2.0, 3.0], "note": ["a", "b", None, "d"]})
    expected = {"channel": [9, 7, 9], "charge": [10, 4, 30]}
    assert run(engine, digis.slice(1)) == expected
    assert run(engine, digis.to_struct_array().slice(1)) == expected
    assert b"`adc`" in run(engine, digis)

    nested = digis.append_column("place", pa.array([{"x": row} for row in range(4)]))
    assert run(engine, nested.to_struct_array().slice(1)) == expected
    assert run(engine, digis.slice(2, 0)) == {"channel": [], "charge": []}


def what_is_no_table_is_refused():
    event = new(septum.septum_event_new)
    into = septum.septum_event_arrow, event, b"input"
    refused(give(*into, exported=pa.array([1, 2])), b"a table is a struct array")
    refused(give(*into, exported=pa.array([{"adc": 1}, None])), b"null as a whole")
    empty = Structs()
    refused(septum.septum_event_arrow(event, b"input", empty.schema, empty.array), b"released")
    septum.septum_event_free(event)


engine = new(septum.septum_engine_open, sys.argv[2].encode(), None)
slices_of_batches_and_of_struct_arrays_are_read_from_their_offsets(engine)
what_is_no_table_is_refused()
assert pa.total_allocated_bytes() == 0, "an array has not been released"
septum.septum_engine_free(engine)
