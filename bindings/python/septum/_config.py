"""Configurations and parameters, as the text that septum reads them from."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError
from ._tables import is_pandas

Config = Mapping[str, Any] | str | os.PathLike[str] | None

_DOTTED_KEY = re.compile(r"[\w.-]+", re.ASCII)
# A longer array is taken for a column that was passed in place of its name.
_MAX_PARAMETER_ARRAY_LENGTH = 64


@dataclass(frozen=True)
class Layers:
    """A configuration in a form that can be compared, and sent to another process."""

    # A file's path, or a profile's name.
    file: str | None = None
    toml: str = ""

    @classmethod
    def of(cls, config: Config) -> "Layers":
        if config is None:
            return cls()
        if isinstance(config, (str, os.PathLike)):
            return cls(file=os.fspath(config))
        if not isinstance(config, Mapping):
            raise ArgumentError(f"`config` must be a dict, a path or a profile's name, but is {type(config).__name__}")
        return cls(toml="".join(_lines(config)))

    def has_file(self) -> bool:
        return self.file is not None and os.path.isfile(self.file)

    def to_settings(self, default_threads: int | None = None) -> _native.Settings:
        return _native.Settings(self.file, self.toml, default_threads)


def _lines(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in table.items():
        # A key at the top may have dots, as on the command line. Further down they belong to a kernel's name.
        is_dotted = not prefix and _DOTTED_KEY.fullmatch(str(name))
        key = prefix + (str(name) if is_dotted else json.dumps(str(name), ensure_ascii=False))
        if isinstance(value, Mapping):
            yield from _lines(value, f"{key}.")
        elif value is not None:
            # JSON's numbers, strings and lists are TOML's too.
            yield f"{key} = {json.dumps(value, ensure_ascii=False, default=_to_json)}\n"


def _to_json(value: object) -> object:
    return value.tolist() if isinstance(value, (np.generic, np.ndarray)) else str(value)


def parameter_texts(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Each as `-p NAME=VALUE` has it. One that is `None` counts as not given."""
    return {name: _parameter_text(name, value) for name, value in parameters.items() if value is not None}


def _parameter_text(name: str, value: Any) -> str:
    if _is_column_or_table(value):
        raise ArgumentError(
            f"parameter `{name}` takes a number, a name or a list of those, but this {type(value).__name__} holds "
            "data; put the data in the input, and give the column's name"
        )
    # The arrays and scalars of NumPy, CuPy and PyTorch become Python's own. A `float32` keeps its exact value.
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (list, tuple, range)):
        return ",".join(_parameter_text(name, item) for item in value)
    return str(value)


def _is_column_or_table(value: Any) -> bool:
    if isinstance(value, (str, int, float)):
        return False
    if is_pandas(value) or hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return True
    dimensions = getattr(value, "ndim", 0)
    return dimensions > 1 or (dimensions == 1 and len(value) > _MAX_PARAMETER_ARRAY_LENGTH)
