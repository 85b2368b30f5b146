"""Turns whatever a user passes as a table into one of the four forms that the native side takes."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _gpu, _values
from ._errors import ArgumentError, Error
from ._values import Array, Values

T = TypeVar("T")


class File(NamedTuple):
    path: str
    # The TTree or RNTuple, where a ROOT file has several.
    tree: str | None = None


class Columns(NamedTuple):
    """Arrays of one dimension, which are NumPy's or on a GPU. Plain numbers are used where they are."""

    columns: list[tuple[str, Any]]


class Lists(NamedTuple):
    """A table that has lists in some columns, and so a row for each event, or types that septum lacks."""

    rows: int
    columns: list[tuple[str, Values]]
    # The name of each column of such a type, and that of the type. It is an error only if it is read.
    unsupported: list[tuple[str, str]]


class Arrow(NamedTuple):
    # A capsule of Arrow's C stream interface.
    stream: object


Form = File | Columns | Lists | Arrow


def to_form(table: Any, tree: str | None = None) -> Form:
    if isinstance(table, (str, os.PathLike)):
        return _of_path(os.fsdecode(table), tree)
    if tree is not None:
        raise ArgumentError(
            "`tree` is for the input, which is no path here; a side table's tree goes in its path, as `FILE.root:TREE`"
        )
    if isinstance(table, Mapping):
        return _of_columns(table.items())

    # pandas has Arrow's interface too, but only with pyarrow, and then makes a null of each NaN.
    if is_pandas(table):
        return _of_columns(_frame_columns(table.to_frame() if table.ndim == 1 else table))
    if _is_awkward(table) and table.fields:
        return _of_columns((name, table[name]) for name in table.fields)
    if hasattr(table, "__arrow_c_stream__"):
        return Arrow(table.__arrow_c_stream__())
    if getattr(getattr(table, "dtype", None), "names", None):
        if table.ndim > 1:
            raise ArgumentError(f"an array with fields must have one dimension, but this has {table.ndim}")
        return _of_columns(_field_columns(table))
    if getattr(table, "ndim", None) == 2:
        return _of_columns(matrix_columns(table).items())
    raise ArgumentError(
        "a table must be a dict of arrays, a DataFrame, an Arrow table, an array with fields or with two dimensions, "
        f"or a path, but this is {type(table).__name__}"
    )


def is_pandas(value: object) -> bool:
    """Whether it is a DataFrame or a Series."""
    return any(
        base.__module__.startswith("pandas") and base.__name__ in ("DataFrame", "Series")
        for base in type(value).__mro__
    )


def _of_path(path: str, tree: str | None) -> File:
    """As in uproot, `FILE.root:TREE` names a tree, unless a file has that very name."""
    if not isinstance(tree, str | None):
        raise ArgumentError(f"`tree` must be a name, but is {type(tree).__name__}")
    file, _, own_tree = path.rpartition(":")
    if not file.endswith(".root") or os.path.exists(path):
        return File(path, tree)
    if tree not in (None, own_tree):
        raise ArgumentError(f"`tree` is `{tree}`, but the path names the tree `{own_tree}`")
    return File(os.path.expanduser(file), own_tree)


def _field_columns(records: Any) -> Iterable[tuple[str, Any]]:
    """As in a `.npy` file, a field `m` that is an array gives the columns `m0`, `m1`, and so on."""
    for name in records.dtype.names:
        for index in np.ndindex(records.dtype[name].shape):
            yield name + "_".join(map(str, index)), records[name][(..., *index)]


def matrix_columns(matrix: Any) -> dict[str, Any]:
    """They are named as those of a `.npy` file are."""
    if not _gpu.is_on_gpu(matrix):
        matrix = np.ma.asarray(matrix) if np.ma.is_masked(matrix) else np.asarray(matrix)
    return {f"x{index}": matrix[:, index] for index in range(matrix.shape[1])}


def _frame_columns(frame: Any) -> Iterable[tuple[Any, Any]]:
    """An index that has a name is a column, as it is in a file."""
    for name in frame.index.names:
        if name is not None and name not in frame.columns:
            yield name, frame.index.get_level_values(name)
    yield from frame.items()


def _of_columns(given: Iterable[tuple[Any, Any]]) -> Columns | Lists:
    columns = [(str(name), _about_column(name, _to_array, column)) for name, column in given]
    unsupported = {name: type_name for name, array in columns if (type_name := _unsupported_type(array))}
    if not unsupported and not any(_has_lists(array) for _, array in columns):
        return Columns(columns)

    first_name, first = columns[0]
    for name, array in columns:
        if len(array) != len(first):
            raise ArgumentError(f"column `{name}` has {len(array)} rows, but `{first_name}` has {len(first)}")
        if isinstance(array, np.ndarray) and not _values.can_hold(array.dtype):
            unsupported[name] = str(array.dtype)
    values = [(name, _about_column(name, _to_values, array)) for name, array in columns if name not in unsupported]
    return Lists(len(first), values, list(unsupported.items()))


def _unsupported_type(array: Any) -> str | None:
    if isinstance(array, np.ndarray):
        return f"{array.dtype} in {array.ndim} dimensions" if array.ndim > 2 else None
    if _is_awkward(array) and (array.fields or array.ndim > 2):
        return str(array.type.content)
    return None


def _about_column(name: object, convert: Callable[[Any], T], column: Any) -> T:
    try:
        return convert(column)
    except (Error, TypeError, ValueError, RuntimeError) as cause:
        raise ArgumentError(f"column `{name}`: {cause}") from cause


def _to_array(column: Any) -> Any:
    """A NumPy array, an array on a GPU, or an Awkward Array of lists or records."""
    if _gpu.is_on_gpu(column):
        return _gpu.widened(column)
    if _is_awkward(column) and (column.ndim > 1 or column.fields):
        return column

    array = to_numpy(column)
    if array.ndim == 0:
        raise ArgumentError("it has 0 dimensions, but a column has one")
    # As lists of one item, it would make an event of each row.
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in "iuf":
        is_plain = array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
        return array if is_plain else array.astype(array.dtype.newbyteorder("="))
    return array


def to_numpy(column: Any) -> Array:
    """Missing values are masked or `None`, and never become NaN."""
    if isinstance(column, np.ndarray):
        return column if np.ma.is_masked(column) else np.asarray(column)
    if isinstance(column, (list, tuple)) and any(isinstance(row, (list, np.ndarray)) for row in column):
        return np.fromiter(column, object, len(column))

    library = _gpu.library_name(column)
    if library == "awkward":
        return to_numpy(column.to_numpy())
    if library == "pyarrow" and column.null_count:
        return np.array(column.to_pylist(), object)
    if library == "pandas" and not isinstance(column.dtype, np.dtype):
        return _from_pandas_extension(column)
    return np.asarray(column)


def _from_pandas_extension(column: Any) -> Array:
    # Times with a zone give their counts in UTC.
    dtype = column.dtype.base if column.dtype.kind == "M" else None
    missing = np.asarray(column.isna())
    if not missing.any():
        return np.asarray(column.to_numpy(dtype))
    present = np.asarray(column[~missing].to_numpy(dtype))
    items = np.zeros(len(column), present.dtype)
    items[~missing] = present
    return np.ma.masked_array(items, missing)


def _is_awkward(value: object) -> bool:
    return _gpu.library_name(value) == "awkward"


def _has_lists(array: Any) -> bool:
    return _values.has_lists(array) if isinstance(array, np.ndarray) else _is_awkward(array)


def _to_values(array: Any) -> Values:
    if isinstance(array, np.ndarray):
        return _values.from_lists(array) if _values.has_lists(array) else _values.from_array(array)
    if _gpu.is_on_gpu(array):
        raise ArgumentError("it is on a GPU, but a table with lists must be on the host")
    return _values.from_awkward(array)
