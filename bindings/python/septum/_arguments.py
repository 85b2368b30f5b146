"""A kernel's arguments that are not plain, contiguous NumPy arrays. The native side names the parameter in an error."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._tables import to_numpy
from ._values import Array

DType = np.dtype[Any]


def to_contiguous(value: Any, dtype: DType, is_written: bool) -> tuple[Array, Array | None]:
    """The array that the kernel gets, and the caller's own if that is an output and this a copy of it."""
    if isinstance(value, (list, tuple, range, Mapping, np.void)):
        if is_written:
            raise TypeError(f"is written by the kernel, so it must be an array, and not a {type(value).__name__}")
        return np.ascontiguousarray(_from_literal(value, dtype)), None

    array = _view(value, is_written)
    if not _has_type(array.dtype, dtype):
        raise TypeError(f"must have elements of the type {dtype}, but has {array.dtype}")
    if is_written and not array.flags.writeable:
        raise ValueError("is read-only, but the kernel writes it")

    if array.flags.c_contiguous and array.dtype.isnative and array.ctypes.data % _alignment(dtype) == 0:
        return array, None
    native = array.dtype.newbyteorder("=")
    return array.astype(native, order="C"), array if is_written else None


def _view(value: Any, is_written: bool) -> Array:
    if np.isscalar(value) or value is None:
        raise TypeError(f"must be an array, but is `{value!r}`")
    if isinstance(value, np.ndarray) or not is_written:
        array = to_numpy(value)
        _check_is_complete(array)
        return array

    # `asarray` may make a copy, in which the results would be lost.
    if hasattr(value, "__dlpack__"):
        return _dlpack_view(value)
    try:
        return np.asarray(memoryview(value))
    except TypeError as cause:
        raise TypeError(f"is written by the kernel, which a {type(value).__name__} does not allow") from cause


def _dlpack_view(value: Any) -> Array:
    """NumPy makes a view read-only if the library's DLPack is older than 1.0, and before NumPy 2.2.5 always."""
    view: Array = np.from_dlpack(value)
    if view.flags.writeable or not hasattr(value, "__array__"):
        return view
    # The library's own conversion knows better, and serves if it has made no copy.
    converted = np.asarray(value)
    return converted if converted.ctypes.data == view.ctypes.data else view


def _check_is_complete(array: Array) -> None:
    if np.ma.is_masked(array) or (array.dtype == object and any(item is None for item in array.flat)):
        raise ValueError("has masked or missing elements, which a kernel would take for values")


def _has_type(given: DType, expected: DType) -> bool:
    return bool(given.newbyteorder("=") == expected or (given.kind == "b" and expected == np.uint8))


def _alignment(dtype: DType) -> int:
    """NumPy gives a struct with no padding the alignment 1."""
    return max(dtype[name].base.itemsize for name in dtype.names) if dtype.names else dtype.itemsize


def _from_literal(value: Any, dtype: DType) -> Array:
    """Numbers from a list, or structs from a dict, a tuple or a list of those."""
    if dtype.names is None:
        return _convert_exactly(value, dtype)

    rows = value if isinstance(value, list) else [value]
    structs = np.zeros(len(rows), dtype)
    for index, row in enumerate(rows):
        fields = row if isinstance(row, Mapping) else dict(zip(dtype.names, row, strict=True))
        if set(fields) != set(dtype.names):
            raise ValueError(f"must have the fields {', '.join(dtype.names)}, but has {', '.join(map(str, fields))}")
        for name in dtype.names:
            structs[name][index] = _convert_exactly(fields[name], dtype[name].base).reshape(dtype[name].shape)
    return structs


def _convert_exactly(value: Any, dtype: DType) -> Array:
    """Floats are rounded, and integers must convert exactly."""
    _check_is_complete(np.asanyarray(value))
    with np.errstate(over="raise"):
        array = np.array(value, dtype)
    if dtype.kind != "f" and not np.array_equal(array, value):
        raise ValueError(f"has a number that {dtype} cannot hold")
    return array
