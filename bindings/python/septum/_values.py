"""Columns of any type, in the one form that the native side turns into Arrow's layout and back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[Any]

_TIME_UNITS = ("s", "ms", "us", "ns")
# Arrow's finest unit is the nanosecond.
_TOO_FINE_TIME_UNITS = ("ps", "fs", "as")


class Values(NamedTuple):
    # "str", or the name of a NumPy type.
    kind: str
    # A list of strings, or else the bytes of the items as an array of `uint8`.
    items: Any
    # Which items have no value, if any lack one.
    missing: NDArray[np.bool_] | None = None
    # For a column of lists, where each row starts among the items, and where the last one ends.
    offsets: NDArray[np.int64] | None = None
    # For a column of lists, which rows have no list, if any lack one.
    missing_lists: NDArray[np.bool_] | None = None

    def to_numpy(self) -> Array:
        """Strings are objects, and so are lists, each an array. Missing values are masked."""
        items = self.item_array()
        if self.offsets is None:
            return items
        rows = np.empty(len(self.offsets) - 1, object)
        for row in range(len(rows)):
            rows[row] = items[self.offsets[row] : self.offsets[row + 1]]
        return rows if self.missing_lists is None else np.ma.masked_array(rows, self.missing_lists)

    def item_array(self) -> Array:
        items: Array = np.array(self.items, object) if self.kind == "str" else self.items.view(self.kind)
        return items if self.missing is None else np.ma.masked_array(items, self.missing)


def can_hold(dtype: np.dtype[Any]) -> bool:
    """Whether `Values` has a kind for items of this type."""
    if dtype.kind in "mM":
        return np.datetime_data(dtype)[0] not in _TOO_FINE_TIME_UNITS
    return dtype.kind in "biufOUST"


def from_array(array: Array) -> Values:
    """The values of an array with one dimension, which may be masked, or hold objects."""
    if not can_hold(array.dtype):
        raise InputError(f"its values are of the type {array.dtype}, which no step can read")
    missing = np.ma.getmaskarray(array)
    items = np.ma.getdata(array)
    if items.dtype.kind in "OUST":
        return _from_objects(items.tolist(), missing)
    if items.dtype.kind in "mM":
        missing = missing | np.isnat(items)
        unit, _count = np.datetime_data(items.dtype)
        items = items.astype(f"{items.dtype.kind}8[{unit if unit in _TIME_UNITS else 's'}]", copy=False)

    # A `longdouble` is rounded, as it would be for any step.
    dtype = np.dtype(float) if items.dtype.itemsize > 8 else items.dtype.newbyteorder("=")
    items = np.ascontiguousarray(items, dtype)
    return Values(dtype.name, items.view(np.uint8), missing if missing.any() else None)


def _from_objects(objects: list[Any], is_masked: NDArray[np.bool_]) -> Values:
    """Objects are read like the cells of a text file."""
    missing = is_masked | np.array([item is None for item in objects], bool)
    strings = [_to_string(item) for item in objects]
    return Values("str", strings, missing if missing.any() else None)


def _to_string(item: object) -> str:
    if isinstance(item, (bool, np.bool_)):
        return str(int(item))
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def has_lists(array: Array) -> bool:
    if array.dtype != object or array.ndim == 2:
        return array.ndim == 2
    first = next((row for row in np.ma.getdata(array) if row is not None), None)
    return isinstance(first, (list, np.ndarray))


def from_lists(rows: Array) -> Values:
    """The values of an array with two dimensions, or of an array of objects, each a list or an array."""
    if rows.ndim == 2:
        return _as_lists(rows.ravel(), np.full(len(rows), rows.shape[1]), np.zeros(len(rows), bool))
    missing = np.ma.getmaskarray(rows) | np.array([row is None for row in rows])
    lists = [np.asanyarray([] if is_missing else row) for row, is_missing in zip(rows, missing, strict=True)]
    if any(items.ndim != 1 for items in lists):
        raise InputError("each row must be one list of numbers")
    # An empty list would make floats of all.
    concatenate = np.ma.concatenate if any(map(np.ma.is_masked, lists)) else np.concatenate
    items = concatenate([items for items in lists if len(items)] or lists)
    lengths = np.array([len(items) for items in lists])
    return _as_lists(items, lengths, missing)


def from_awkward(array: Any) -> Values:
    """The values of an Awkward Array of numbers or strings, or of lists of those."""
    import awkward as ak

    if array.ndim == 1:
        return from_array(ak.to_numpy(array))
    if array.ndim > 2:
        raise InputError("it has lists of lists")
    lengths = ak.to_numpy(ak.fill_none(ak.num(array), 0))
    return _as_lists(ak.to_numpy(ak.flatten(array)), lengths, ak.to_numpy(ak.is_none(array)))


def _as_lists(items: Array, lengths: Array, is_missing: NDArray[np.bool_]) -> Values:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return from_array(items)._replace(offsets=offsets, missing_lists=is_missing if is_missing.any() else None)
