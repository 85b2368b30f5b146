import array
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import septum
from conftest import lacks

SOURCE = """
#include <septum.h>
STRUCT(Line, FIELD(f32, slope), FIELD(f32, offsets, 2));
STRUCT(Hit, FIELD(f32, x), FIELD(i32, layer));

KERNEL(calibrate, IN(f32, adc), OUT(f32, energy), CONSTANT(f32, gain)) {
    FOR_EACH(i, LEN(energy)) energy[i] = gain * adc[i];
}
KERNEL(add, INOUT(i32, counts), VALUE(i32, step)) {
    FOR_EACH(i, LEN(counts)) counts[i] += step;
}
KERNEL(place, IN(Hit, hits), UNIFORM(Line, line), OUT(f32, y, LEN(hits))) {
    FOR_EACH(i, LEN(hits)) y[i] = line->slope * hits[i].x + line->offsets[hits[i].layer];
}
KERNEL(total, IN(f32, terms), INOUT(ExactSum, sums)) {
    FOR_EACH(i, LEN(terms)) EXACT_ADD(&sums[i % LEN(sums)], terms[i]);
}
KERNEL(first_only, OUT(f32, values)) {
    FOR_EACH(i, 1) values[i] = 7.0f;
}
"""


@pytest.fixture(scope="module", params=["cpu", "opencl"])
def module(request):
    config = {"backend": request.param}
    try:
        septum.Engine("clue", config)
    except septum.UnavailableError as error:
        lacks(f"OpenCL: {error}")
    return septum.compile(SOURCE, config)


def floats(count):
    return np.arange(count, dtype="f4")


def test_arguments_go_by_position_or_by_name(module):
    adc = floats(100_000)
    energy = np.zeros_like(adc)
    module.calibrate(adc, energy, gain=2.0)
    assert (energy == 2 * adc).all()
    module.calibrate(gain=np.float32(3), energy=energy, adc=adc, grid=1)
    assert (energy == 3 * adc).all()
    module.calibrate(adc, energy, 2)
    assert (energy == 2 * adc).all()
    module.calibrate(floats(0), floats(0), 2)


def test_arrays_may_be_strided_read_only_or_of_other_libraries(module):
    both = np.zeros((4, 2), "f4")
    adc = np.frombuffer(floats(4).astype(">f4").tobytes(), ">f4")
    module.calibrate(adc[::-1], both[:, 1], 2)
    assert both.tolist() == [[0, 6], [0, 4], [0, 2], [0, 0]]

    image = np.asfortranarray(floats(6).reshape(2, 3))
    module.calibrate(floats(6).reshape(2, 3), image, 2)
    assert image.tolist() == [[0, 2, 4], [6, 8, 10]]

    energy = array.array("f", [0, 0])
    module.calibrate(pd.Series([1, 2], dtype="f4"), energy, 2)
    assert energy.tolist() == [2, 4]


class OldTensor:
    """An array of a library whose DLPack cannot say that it is writable."""

    def __init__(self, values, is_shared):
        self.values = values
        self.is_shared = is_shared

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __array__(self, dtype=None, copy=None):
        return self.values if self.is_shared else self.values.copy()


def test_an_output_may_have_an_old_dlpack_but_is_never_a_copy(module):
    energy = floats(3)
    module.calibrate(floats(3), OldTensor(energy, is_shared=True), 2)
    assert energy.tolist() == [0, 2, 4]
    with pytest.raises(septum.ArgumentError, match="`energy`.*read-only"):
        module.calibrate(floats(3), OldTensor(energy, is_shared=False), 2)


def test_what_a_kernel_does_not_write_stays(module):
    values = floats(3)
    module.first_only(values)
    assert values.tolist() == [7, 1, 2]


def test_structs_are_arrays_with_fields_or_literals(module):
    hits = np.array([(1, 0), (2, 1)], module.place.dtypes["hits"])
    for line in ({"slope": 2, "offsets": [10, 20]}, (2, [10, 20])):
        y = floats(2)
        module.place(hits, line, y)
        assert y.tolist() == [12, 24]


def test_exact_sums_are_added_to_doubles(module):
    terms = (np.random.default_rng(1).normal(size=5000) * 1e20).astype("f4")
    sums = np.array([0.0, 1e21])
    module.total(terms, sums)
    assert sums.tolist() == [math.fsum(terms[::2].tolist()), 1e21 + math.fsum(terms[1::2].tolist())]


def test_an_overrun_is_an_error_and_the_next_launch_works(module):
    with pytest.raises(septum.KernelError, match="source.c:7: index 3 is outside `adc`, which has 3 elements"):
        module.calibrate(floats(3), floats(5), 2)
    counts = np.zeros(2, "i4")
    module.add(counts, 3.0)
    assert counts.tolist() == [3, 3]


SHARED = floats(8)
COUNTS = np.zeros(2, "i4")
LINE = (1, [0, 0])


@pytest.mark.parametrize(
    ("kernel", "arguments", "named", "words"),
    [
        ("calibrate", (np.zeros(2), floats(2), 1), {}, "`adc`.*float32.*float64"),
        ("calibrate", (floats(2), [0, 0], 1), {}, "`energy`.*list"),
        ("calibrate", (floats(2), np.frombuffer(bytes(8), "f4"), 1), {}, "`energy`.*read-only"),
        ("calibrate", (np.ma.masked_array(floats(2), [0, 1]), floats(2), 1), {}, "`adc`.*masked"),
        ("calibrate", (1.0, floats(2), 1), {}, "`adc`.*must be an array"),
        ("calibrate", (SHARED[:4], SHARED[2:6], 1), {}, "`adc` and `energy` share memory"),
        ("calibrate", (floats(2), floats(2)), {}, "`gain` was not given"),
        ("calibrate", (floats(2), floats(2), 1, 1), {}, "takes 3 arguments"),
        ("calibrate", (floats(2), floats(2), 1), {"gain": 1}, "`gain` was given twice"),
        ("calibrate", (floats(2), floats(2)), {"gian": 1}, "`gian`.*`gain`"),
        ("calibrate", (floats(2), floats(2), "2"), {}, "`gain`.*'2'"),
        ("add", (COUNTS, 1.5), {}, "`step`.*1.5"),
        ("add", (COUNTS, 2**31), {}, "`step`.*2147483648"),
        ("place", ([(1, 0.5)], LINE, floats(1)), {}, "`hits`.*int32"),
        ("place", ([(1, 0)], {"slope": 1}, floats(1)), {}, "`line`.*offsets"),
        ("place", ([(1, 0)], LINE, floats(2)), {}, "`y`.*`hits`"),
        ("absent", (), {}, "no kernel `absent`.*calibrate"),
    ],
)
def test_a_wrong_argument_is_named(kernel, arguments, named, words):
    with pytest.raises(septum.Error, match=words):
        getattr(septum.compile(SOURCE), kernel)(*arguments, **named)


def test_a_source_is_checked_when_it_is_compiled():
    with pytest.raises(septum.CompileError, match=r"(?s)source.c:2.*`gian`"):
        septum.compile("KERNEL(k, OUT(f32, y), VALUE(f32, gain)) {\n FOR_EACH(i, LEN(y)) y[i] = gian; }")
    with pytest.warns(SyntaxWarning, match="double"):
        septum.compile("KERNEL(k, INOUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] = y[i] * 0.1; }")


def test_an_edited_source_replaces_the_old_one():
    Path("k.c").write_text('#include "k.h"\nKERNEL(k, OUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] = RESULT; }')
    y = floats(1)
    for value in (1, 2):
        Path("k.h").write_text(f"#define RESULT {value}")
        septum.compile(Path("k.c")).k(y)
        assert y[0] == value


@pytest.mark.parametrize("x", [pa.array([1, None], "float32"), pd.Series([1, None], dtype="Float32"), [1, None]])
def test_a_null_never_becomes_nan(x):
    module = septum.compile("KERNEL(copy, IN(f32, x), OUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] = x[i]; }")
    with pytest.raises(septum.Error, match="`x`.*missing"):
        module.copy(x, np.zeros(2, "f4"))


def test_arrays_are_flat_whatever_their_shapes():
    module = septum.compile("KERNEL(copy, IN(f32, x), OUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] = x[i]; }")
    y = np.zeros((2, 3), "f4")
    module.copy(floats(6).reshape(2, 3).T, y)
    assert y.tolist() == [[0, 3, 1], [4, 2, 5]]
