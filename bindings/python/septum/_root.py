"""ROOT files, through uproot. The native side calls this for the formats `root` and `rntuple`."""

import io
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _values
from ._errors import Error, InputError, MissingPackageError
from ._values import Array, Values

try:
    import awkward as ak
    import uproot
except ImportError as cause:
    raise MissingPackageError("ROOT files need uproot; `pip install 'septum[root]'` brings it") from cause

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# What experiments call the table of their events, beside others about runs and settings.
_USUAL_TABLE = "Events"
# A branch or a field with one of these in its name would be read back as something else.
_RESERVED_IN_BRANCH = "[]/:"
_RESERVED_IN_FIELD = "./\\ "


@contextmanager
def _explained(action: str) -> Iterator[None]:
    """uproot meets a damaged file with exceptions of any class, which may have long messages."""
    try:
        yield
    except Error:
        raise
    except Exception as cause:
        first_line = str(cause).strip().partition("\n")[0]
        raise InputError(f"uproot cannot {action}: {type(cause).__name__}: {first_line}") from cause


class Tree:
    """A TTree or an RNTuple. Opening it reads no column.

    Attributes:
        entries: Its number of rows.
        columns: Each column's name, with empty values of its type, or the name of a type that septum lacks.
    """

    def __init__(self, source: int | bytes, name: str | None) -> None:
        """`source` is a file descriptor, which this takes over, or a file's bytes."""
        # uproot gets no path, since it would take a colon in one for a URL, or for the start of an object's name.
        self._file = os.fdopen(source, "rb") if isinstance(source, int) else io.BytesIO(source)
        # Every read moves the file's position.
        self._lock = threading.Lock()
        with _explained("open it, so it may be damaged or cut off"):
            directory = uproot.open(self._file, array_cache=None)
            self._table = directory[_choose_table(directory, name)]
            self.entries: int = self._table.num_entries
            is_ttree = isinstance(self._table, uproot.TTree)
            self.columns = list(
                _branches(self._table) if is_ttree else _fields(self._table.to_akform()[0].length_zero_array())
            )

    def read(self, positions: list[int], start: int, stop: int) -> list[tuple[str, Values]]:
        columns = []
        for position in positions:
            name, _ = self.columns[position]
            with self._lock, _explained(f"read `{name}`, so the file may be damaged or cut off"):
                array = self._table[name].array(entry_start=start, entry_stop=stop)
                columns.append((name, _values.from_awkward(array)))
        return columns

    def close(self) -> None:
        self._file.close()


def _choose_table(directory: Any, name: str | None) -> str:
    classes = directory.classnames(cycle=False)
    tables = [own for own, class_name in classes.items() if class_name in _TABLE_CLASSES]
    if not tables:
        raise InputError("it has no TTree and no RNTuple")
    if name in tables:
        return str(name)
    if name is None and len(tables) == 1:
        return str(tables[0])
    if name is None and _USUAL_TABLE in tables:
        return _USUAL_TABLE

    listed = ", ".join(f"`{own}`" for own in tables)
    if name is not None:
        raise InputError(f"it has no tree `{name}`; it has {listed}")
    raise InputError(
        f"it has the trees {listed}; from Python, add one to the path, as in `FILE.root:{tables[0]}`; "
        "for an input of the command, use `--tree`"
    )


def _branches(tree: Any) -> Iterator[tuple[str, Values | str]]:
    """Those with no branches below them. One goes by its own name unless another has that too."""
    leaves = {path: branch for path, branch in tree.iteritems() if not branch.branches}
    names = [branch.name for branch in tree.itervalues()]
    repeated = {name for name, count in Counter(names).items() if count > 1}
    for path, branch in leaves.items():
        name = path if branch.name in repeated else branch.name
        try:
            form = branch.interpretation.awkward_form(tree.file)
        except (uproot.interpretation.identify.UnknownInterpretation, uproot.interpretation.objects.CannotBeAwkward):
            yield name, branch.typename
        else:
            yield name, _sample(form) or branch.typename


def _fields(empty: Any, prefix: str = "") -> Iterator[tuple[str, Values | str]]:
    """Those of an empty layout of records, and of the records in it, with dots in their names."""
    for field in empty.fields:
        own = empty[field]
        if own.fields:
            yield from _fields(own, f"{prefix}{field}.")
        else:
            yield prefix + field, _sample(own.form) or str(own.form.type)


def _sample(form: Any) -> Values | None:
    """Empty values of the form's type, if septum has that."""
    key = str(form.type)
    if key not in _SAMPLES:
        try:
            _SAMPLES[key] = None if form.fields else _values.from_awkward(ak.Array(form.length_zero_array()))
        except (Error, TypeError, ValueError):
            _SAMPLES[key] = None
    return _SAMPLES[key]


# A file has thousands of columns of a dozen types.
_SAMPLES: dict[str, Values | None] = {}


class _KeptBytes(io.BytesIO):
    """uproot closes its file when it is done, which would discard the bytes."""

    def close(self) -> None:
        pass


def to_bytes(name: str, columns: list[tuple[str, Values]], is_rntuple: bool) -> bytes:
    """A file with one table."""
    reserved = _RESERVED_IN_FIELD if is_rntuple else _RESERVED_IN_BRANCH
    arrays = {}
    for column, values in columns:
        if not column or any(character in reserved for character in column):
            raise InputError(f"ROOT cannot store a column called `{column}`, since a name has none of `{reserved}`")
        arrays[column] = _to_awkward(column, values, is_rntuple)

    file = _KeptBytes()
    with _explained("write it"), uproot.recreate(file) as directory:
        if is_rntuple:
            # uproot would sort the columns of a dict by their names.
            directory.mkrntuple(name, ak.Array(arrays) if arrays else {})
        else:
            directory.mktree(name, arrays, counter_name=_counter_names(dict(columns)).get)
    return file.getvalue()


def _counter_names(columns: dict[str, Values]) -> dict[str, str]:
    """A TTree has a branch with the lengths of each column of lists. It replaces no column that differs from it."""
    names: dict[str, str] = {}
    for column, values in columns.items():
        if values.offsets is None:
            continue
        name = f"n{column}"
        while name in names.values() or (name in columns and not _are_lengths(columns[name], values.offsets)):
            name += "_"
        names[column] = name
    return names


def _are_lengths(values: Values, offsets: Array) -> bool:
    return values.kind == "int32" and values.offsets is None and np.array_equal(values.item_array(), np.diff(offsets))


def _to_awkward(column: str, values: Values, is_rntuple: bool) -> Any:
    if (values.missing is not None or values.missing_lists is not None) and not is_rntuple:
        raise InputError(f"column `{column}` has missing values, which a TTree cannot hold; use `--format rntuple`")
    if values.kind == "str" and values.offsets is not None and not is_rntuple:
        raise InputError(
            f"column `{column}` has lists of strings, which uproot puts in no TTree; use `--format rntuple`"
        )
    if values.kind.startswith(("datetime", "timedelta")):
        raise InputError(f"column `{column}` has times, which ROOT cannot hold")

    items = values._replace(missing=None).item_array()
    if values.kind == "str":
        array = ak.enforce_type(ak.from_iter(values.items), "string")
    else:
        array = ak.Array(items.astype(np.float32) if values.kind == "float16" else items)
    if values.missing is not None:
        array = ak.mask(array, ~values.missing)
    if values.offsets is None:
        return array
    lists = ak.contents.ListOffsetArray(ak.index.Index64(values.offsets), array.layout)
    return ak.to_packed(lists if values.missing_lists is None else ak.mask(lists, ~values.missing_lists))
