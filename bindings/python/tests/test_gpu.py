"""CuPy and PyTorch arrays. These tests are skipped without a GPU."""

import gc

import numpy as np
import pytest
import septum
from conftest import assert_same

cupy = pytest.importorskip("cupy", reason="it needs a GPU")
torch = pytest.importorskip("torch", reason="it needs a GPU")

RULE = {"dc": 1, "rhoc": 30, "dm": 2}
SOURCE = """
STRUCT(Pair, FIELD(f32, a), FIELD(f32, b));
KERNEL(silent, IN(f32, x), OUT(f32, y, LEN(x)), VALUE(f32, gain)) { FOR_EACH(i, LEN(x)) y[i] = gain * x[i]; }
KERNEL(checked, IN(f32, x), OUT(f32, y), VALUE(f32, gain)) { FOR_EACH(i, LEN(y)) y[i] = gain * x[i]; }
KERNEL(mixed, IN(Pair, pairs), UNIFORM(f32, gains), INOUT(ExactSum, sums)) {
    FOR_EACH(i, LEN(pairs)) EXACT_ADD(&sums[0], gains[0] * pairs[i].a + gains[1] * pairs[i].b);
}
"""
# It keeps a stream busy for about 50 ms.
DELAY = cupy.RawKernel(
    'extern "C" __global__ void delay() { for (long long start = clock64(); clock64() - start < 100000000;) {} }',
    "delay",
)


class CuPy:
    array = cupy.ndarray
    upload = staticmethod(cupy.asarray)
    download = staticmethod(cupy.asnumpy)
    zeros_like = staticmethod(cupy.zeros_like)

    def new_stream():
        return cupy.cuda.Stream(non_blocking=True)

    def delay():
        DELAY((1,), (1,), ())


class Torch:
    array = torch.Tensor
    zeros_like = staticmethod(torch.zeros_like)

    def upload(array):
        return torch.from_numpy(array).cuda()

    def download(tensor):
        return tensor.cpu().numpy()

    def new_stream():
        return torch.cuda.stream(torch.cuda.Stream())

    def delay():
        torch.cuda._sleep(100_000_000)


@pytest.fixture(params=[CuPy, Torch])
def library(request):
    return request.param


@pytest.fixture(scope="module")
def module():
    return septum.compile(SOURCE)


def downloaded(library, table):
    assert all(isinstance(column, library.array) for column in table.values())
    return {name: library.download(column) for name, column in table.items()}


def written_late(library, values):
    """A copy that holds zeros until the current stream has been busy for a while."""
    late = library.zeros_like(values)
    library.delay()
    late[...] = values
    return late


def test_a_workflow_waits_for_the_stream_that_writes_its_input(library, points):
    expected = septum.run("clue", points, **RULE)["points"]
    on_gpu = {name: library.upload(column) for name, column in points.items()}
    # The first runs compile, and the later ones are replayed.
    for _ in range(5):
        with library.new_stream():
            late = {name: written_late(library, column) for name, column in on_gpu.items()}
            assert_same(downloaded(library, septum.run("clue", late, **RULE)["points"]), expected)


@pytest.mark.parametrize("kernel", ["silent", "checked"])
def test_a_launch_is_ordered_with_the_current_stream(library, module, kernel):
    values = np.arange(100_000, dtype="f4")
    x = library.upload(values)
    for gain in (2, 3, 4):
        with library.new_stream():
            y = library.zeros_like(x)
            getattr(module, kernel)(written_late(library, x), y, gain)
            assert (library.download(y + 1) == gain * values + 1).all()


def test_a_launch_takes_two_libraries_and_the_host_at_once(module):
    x = cupy.arange(4, dtype="f4")
    y = torch.zeros(4, device="cuda")
    module.silent(x, y, 2)
    with CuPy.new_stream():
        module.silent(written_late(CuPy, x), y, 3)
    assert y.tolist() == [0, 3, 6, 9]

    on_host = np.zeros(4, "f4")
    module.silent(y, on_host, 2)
    assert on_host.tolist() == [0, 6, 12, 18]
    sums = cupy.zeros(1)
    module.mixed(x.reshape(2, 2), [1, 10], sums)
    assert sums.tolist() == [42]


def test_a_result_stays_valid_after_its_engine_is_gone(library, points):
    expected = septum.run("clue", points, **RULE)["points"]
    on_gpu = {name: library.upload(column) for name, column in points.items()}
    engine = septum.Engine("clue", {"backend": "cuda", "threads": 1})
    result = engine.run(on_gpu, **RULE)["points"]
    del engine
    # So many other devices close the engine's.
    for threads in range(2, 8):
        septum.Engine("clue", {"backend": "cuda", "threads": threads}).run(on_gpu, dc=3, rhoc=1)
    gc.collect()
    assert_same(downloaded(library, result), expected)


def test_a_dropped_result_is_not_reused_while_a_stream_reads_it(library, points):
    expected = septum.run("clue", points, **RULE)["points"]["cluster_id"]
    engine = septum.Engine("clue")
    on_gpu = {name: library.upload(column) for name, column in points.items()}
    for _ in range(5):
        labels = engine.run(on_gpu, **RULE)["points"]["cluster_id"]
        with library.new_stream():
            copy = written_late(library, labels)
        del labels
        engine.run(on_gpu, dc=1, rhoc=1e9, dm=2)
        cupy.cuda.Device().synchronize()
        assert (library.download(copy) == expected).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_strided_and_other_typed_arrays_work(library, points, dtype):
    X = np.stack([points["x"], points["y"]], 1).astype(dtype)
    batch = np.arange(len(X), dtype="i4") % 2
    clue = septum.CLUE(**RULE, summary=True)
    expected = clue.fit_predict(X, sample_weight=points["weight"], batch=batch)
    centres = clue.cluster_centers_
    for weight_type in ("u1", "f2", "i8"):
        weight = library.upload(points["weight"].astype(weight_type))
        labels = clue.fit_predict(library.upload(X), sample_weight=weight, batch=library.upload(batch))
        assert (library.download(labels) == expected).all()
        assert (library.download(clue.cluster_centers_) == centres).all()


def test_reversed_and_empty_arrays_work(points):
    backwards = {name: cupy.asarray(column[::-1].copy())[::-1] for name, column in points.items()}
    result = septum.run("clue", backwards, **RULE, keep=["x"])["points"]
    assert_same(downloaded(CuPy, result), septum.run("clue", points, **RULE, keep=["x"])["points"])
    assert len(septum.run("clue", {"x": cupy.zeros(0, "f4")}, **RULE)["points"]["cluster_id"]) == 0


class OldArray:
    """An array of a library from before DLPack 1.0, which has no `from_dlpack` either."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def test_an_old_library_s_arrays_go_in_and_results_are_copied_on_request():
    kept = septum.run("clue", {"x": OldArray(cupy.arange(3, dtype="f4"))}, **RULE, keep=["x"])["points"]["x"]
    assert isinstance(kept, septum.DeviceArray)
    cupy.from_dlpack(kept, copy=True)[0] = 7
    assert np.from_dlpack(kept, device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError):
        np.from_dlpack(kept, device="cpu", copy=False)


@pytest.mark.parametrize("kernel", ["silent", "checked"])
def test_a_dimension_of_one_element_may_have_any_stride(module, kernel):
    x = torch.arange(4.0, device="cuda").reshape(1, 4).T
    y = torch.zeros(4, device="cuda")
    getattr(module, kernel)(x, y, 2)
    assert y.tolist() == [0, 2, 4, 6]


def test_a_kept_column_is_a_copy():
    x = cupy.arange(3, dtype="f4")
    kept = septum.run("clue", {"x": x}, **RULE, keep=["x"])["points"]["x"]
    x += 1
    assert kept.tolist() == [0, 1, 2]


def test_mistakes_are_named(library, module):
    x = library.upload(np.arange(4, dtype="f4"))
    y = library.upload(np.zeros(6, "f4"))
    mistakes = {
        "index 4 is outside `x`": lambda: module.checked(x, y, 1),
        "`y`.*`x`": lambda: module.silent(x, y, 1),
        "`x`.*f32.*f64": lambda: module.silent(library.upload(np.zeros(6)), y, 1),
        "`x`.*strided": lambda: module.silent(x[::2], y[:2], 1),
        "share memory": lambda: module.silent(x, x, 1),
        "`x`.*row 2.*NaN": lambda: septum.run("clue", {"x": library.upload(np.array([0, np.nan], "f4"))}, **RULE),
        "`x`.*row 1.*too large": lambda: septum.run("clue", {"x": library.upload(np.array([1e300]))}, **RULE),
        "cuda device 0.*cpu": lambda: septum.run("clue", {"x": x}, **RULE, config="cpu"),
    }
    for words, call in mistakes.items():
        with pytest.raises(septum.Error, match=words):
            call()
