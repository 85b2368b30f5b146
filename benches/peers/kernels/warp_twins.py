"""The plain kernels of kernels.c in Warp, with fast maths, no checks and no backward pass.

Warp runs a launch on one thread of the CPU.
"""

# Warp's annotations are calls, which it evaluates.
# mypy: disable-error-code="valid-type, untyped-decorator, misc, no-untyped-call, arg-type, assignment, operator"
# mypy: disable-error-code="index, attr-defined"

from collections.abc import Callable
from typing import Any

import warp as wp
from numpy.typing import NDArray

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"fast_math": True, "enable_backward": False, "mode": "release", "optimization_level": 3})

WIDTH = wp.constant(500)
RANK = wp.constant(5)
Matrix = wp.types.matrix((RANK, RANK), wp.float64)
Floats = wp.array(dtype=wp.float32)
Doubles = wp.array(dtype=wp.float64)
Counts = wp.array(dtype=wp.uint32)


@wp.kernel
def escape(re: Floats, im: Floats, steps: Counts) -> None:
    i = wp.tid()
    real = re[i]
    imaginary = im[i]
    # Warp takes a bare literal for a constant, which a loop cannot change.
    x = wp.float32(0.0)
    y = wp.float32(0.0)
    count = wp.int32(0)
    while count < 200 and x * x + y * y < 4.0:
        following = x * x - y * y + real
        y = 2.0 * x * y + imaginary
        x = following
        count += 1
    steps[i] = wp.uint32(count)


@wp.kernel
def search(value: Floats, edges: Floats, bins: Counts) -> None:
    i = wp.tid()
    own = value[i]
    low = wp.int32(0)
    high = edges.shape[0]
    while low < high:
        middle = (low + high) >> 1
        is_above = edges[middle] <= own
        low = wp.where(is_above, middle + 1, low)
        high = wp.where(is_above, high, middle)
    bins[i] = wp.uint32(low)


@wp.kernel
def blur(image: Floats, blurred: Floats) -> None:
    y, x = wp.tid()
    height = image.shape[0] // WIDTH
    total = wp.float32(0.0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += image[wp.clamp(y + dy, 0, height - 1) * WIDTH + wp.clamp(x + dx, 0, WIDTH - 1)]
    blurred[y * WIDTH + x] = total / 9.0


@wp.kernel
def cholesky(spread: Doubles, decay: Doubles, determinant: Doubles) -> None:
    i = wp.tid()
    factor = Matrix()
    product = wp.float64(1.0)
    # Loops with constant bounds are unrolled.
    for row in range(RANK):
        for column in range(RANK):
            if column <= row:
                rest = spread[i] / (wp.float64(1.0) + decay[i] * wp.float64(row - column))
                for k in range(RANK):
                    if k < column:
                        rest -= factor[row, k] * factor[column, k]
                if row == column:
                    factor[row, column] = wp.sqrt(rest)
                else:
                    factor[row, column] = rest / factor[column, column]
        product *= factor[row, row]
    determinant[i] = product * product


@wp.kernel
def short_lists(first: Counts, count: Counts, values: Floats, total: Floats) -> None:
    i = wp.tid()
    start = int(first[i])
    squares = wp.float32(0.0)
    for j in range(start, start + int(count[i])):
        squares += values[j] * values[j]
    total[i] = squares


@wp.kernel
def histogram(value: Floats, weight: Floats, sums: Doubles) -> None:
    i = wp.tid()
    bins = sums.shape[0]
    wp.atomic_add(sums, wp.min(int(value[i] * float(bins)), bins - 1), wp.float64(weight[i]))


def bind(name: str, arrays: list[NDArray[Any]]) -> Callable[[], object]:
    """A launch on the arrays' own memory, recorded so that Warp checks its arguments only once."""
    items = len(arrays[0])
    shape = (items // WIDTH, WIDTH) if name == "blur" else items
    shared = [wp.array(array, device="cpu", copy=False) for array in arrays]
    launch: Callable[[], object] = wp.launch(globals()[name], shape, shared, device="cpu", record_cmd=True).launch
    return launch
