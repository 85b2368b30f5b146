"""The plain kernels of kernels.c in Numba, with all that makes it fast.

They have fast maths and no checks, unsigned indices so that none is tested for being negative, float32 constants
throughout, and local arrays on the stack.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import prange
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, uint32, uint64
from numpy.typing import NDArray

Array = NDArray[Any]

WIDTH = 500
RANK = 5


def _stack_matrix(_context: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(numba.float64), size=RANK * RANK)

    return numba.types.CPointer(numba.float64)(), generate


stack_matrix: Any = intrinsic(_stack_matrix)


def _determinant(spread: float, decay: float) -> float:
    factor = stack_matrix()
    product = 1.0
    for row in range(RANK):
        for column in range(row + 1):
            rest = spread / (1.0 + decay * (row - column))
            for k in range(column):
                rest -= factor[row * RANK + k] * factor[column * RANK + k]
            is_diagonal = row == column
            factor[row * RANK + column] = np.sqrt(rest) if is_diagonal else rest / factor[column * RANK + column]
        product *= factor[row * RANK + row]
    return product * product


determinant_of: Any = numba.njit(fastmath=True, error_model="numpy", forceinline=True)(_determinant)


def escape(re: Array, im: Array, steps: Array) -> None:
    for i in prange(len(re)):
        x = y = float32(0)
        count = 0
        while count < 200 and x * x + y * y < float32(4):
            x, y = x * x - y * y + re[i], float32(2) * x * y + im[i]
            count += 1
        steps[i] = count


def search(value: Array, edges: Array, bins: Array) -> None:
    for i in prange(len(value)):
        low = uint64(0)
        high = uint64(len(edges))
        while low < high:
            middle = (low + high) >> uint64(1)
            is_above = edges[middle] <= value[i]
            low = middle + uint64(1) if is_above else low
            high = high if is_above else middle
        bins[i] = low


def blur(image: Array, blurred: Array) -> None:
    height = len(image) // WIDTH
    for row_index in prange(height):
        y: Any = numba.intp(row_index)
        for x in range(WIDTH):
            total = float32(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    row = min(max(y + dy, 0), height - 1)
                    column = min(max(x + dx, 0), WIDTH - 1)
                    total += image[uint64(row * WIDTH + column)]
            blurred[uint64(y * WIDTH + x)] = total / float32(9)


def cholesky(spread: Array, decay: Array, determinant: Array) -> None:
    for i in prange(len(spread)):
        determinant[i] = determinant_of(spread[i], decay[i])


def short_lists(first: Array, count: Array, values: Array, total: Array) -> None:
    for i in prange(len(first)):
        squares = float32(0)
        index = uint64(first[i])
        end = index + uint64(count[i])
        while index < end:
            squares += values[index] * values[index]
            index += uint64(1)
        total[i] = squares


def histogram(value: Array, weight: Array, sums: Array) -> None:
    """Numba has no atomics on the CPU, so each thread fills a histogram of its own."""
    threads = numba.get_num_threads()
    bins = len(sums)
    for thread in prange(threads):
        own = np.zeros(bins)
        for i in range(uint64(len(value) * thread // threads), uint64(len(value) * (thread + 1) // threads)):
            own[min(uint32(value[i] * float32(bins)), uint32(bins - 1))] += weight[i]
        sums += own


def bind(threads: int, name: str, arrays: list[Array]) -> Callable[[], object]:
    numba.set_num_threads(threads)
    compiled = numba.njit(parallel=threads > 1, fastmath=True, error_model="numpy")(globals()[name])
    return partial(compiled, *arrays)
