"""Workflows on tables."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _gpu, _native
from ._config import Config, Layers, parameter_texts
from ._errors import ArgumentError, InputError
from ._tables import Columns, Form, to_form

# The output tables by name, each with its columns by name.
Outputs = dict[str, dict[str, Any]]
Keep = str | Iterable[str]
WorkflowName = str | os.PathLike[str]

# How many engines `run` keeps for later calls.
_MAX_KEPT_ENGINES = 8
# A message advises a parameter's value as the command line has it, where a string needs no quotes.
_ADVISED_PARAMETER = re.compile(r"write `(\w+)=([^`]*)`")


class Engine:
    """A workflow that is ready to run, from any number of threads at once.

    It reads the workflow's files once, and keeps compiled kernels and side tables from run to run.

    Args:
        workflow: A built-in workflow's name, or the path of a file or its folder.
        config: A dict such as `{"backend": "cuda"}`, a file's path, or a profile's name. Unless it names
            a backend, arrays on a GPU are computed there, and all others on the CPU.
        tables: Side tables by name, each a table or a path. They are copied.
        keep: Columns of the input that go to the outputs too, or `"all"`.
    """

    def __init__(
        self,
        workflow: WorkflowName,
        config: Config = None,
        *,
        tables: Mapping[str, Any] | None = None,
        keep: Keep = (),
    ) -> None:
        self._native = open_engine(workflow, Layers.of(config).to_settings(), tables, keep)

    @property
    def backend(self) -> str:
        """The backend that computes on the host's arrays, such as `"cpu"`."""
        return self._native.backend

    def run(
        self,
        data: Any,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        tables: Mapping[str, Any] | None = None,
        tree: str | None = None,
        **named_parameters: Any,
    ) -> Outputs:
        """Runs the workflow, and returns its tables as dicts of arrays.

        These are NumPy's, or if the input is on a GPU they stay there, as arrays of the input's library.

        Args:
            data: A dict of arrays, a DataFrame, an Arrow table, an Awkward Array of records, an array with
                fields or with two dimensions, or a file's path.
            parameters: The workflow's parameters, also those named like an argument here.
            tables: Side tables for this run alone.
            tree: The TTree or RNTuple to read, where a ROOT file has several.
            named_parameters: More of the workflow's parameters.
        """
        return run_engine(self._native, data, to_dict("parameters", parameters) | named_parameters, tables, tree)


def run(
    workflow: WorkflowName,
    data: Any,
    parameters: Mapping[str, Any] | None = None,
    /,
    *,
    config: Config = None,
    tables: Mapping[str, Any] | None = None,
    keep: Keep = (),
    tree: str | None = None,
    **named_parameters: Any,
) -> Outputs:
    """Runs a workflow once. The arguments are those of `Engine` and `Engine.run`.

    Every file is read again on each call, so edits take effect. For many runs an `Engine` is faster.
    """
    layers = Layers.of(config)
    if to_dict("tables", tables) or layers.has_file() or not isinstance(workflow, str):
        engine = open_engine(workflow, layers.to_settings(), tables, keep)
    else:
        engine = _engine_by_name(workflow, layers, to_keep(keep))
    return run_engine(engine, data, to_dict("parameters", parameters) | named_parameters, None, tree)


@functools.lru_cache(_MAX_KEPT_ENGINES)
def _kept_engine(
    _workflow: str, _layers: Layers, _keep: str | tuple[str, ...], _variables: bytes
) -> list[_native.Engine]:
    """A place for one engine."""
    return []


def _engine_by_name(workflow: str, layers: Layers, keep: str | tuple[str, ...]) -> _native.Engine:
    kept = _kept_engine(workflow, layers, keep, _native.variables())
    if kept:
        return kept[0]
    engine = open_engine(workflow, layers.to_settings(), None, keep)
    if engine.is_self_contained:
        kept.append(engine)
    return engine


def open_engine(
    workflow: WorkflowName, settings: _native.Settings, tables: Mapping[str, Any] | None, keep: Keep
) -> _native.Engine:
    if not isinstance(workflow, (str, os.PathLike)):
        raise ArgumentError(f"a workflow is given by its name or path, but this is {type(workflow).__name__}")
    keep = to_keep(keep)
    kept_names = [keep] if isinstance(keep, str) else list(keep)
    return _native.Engine(workflow, settings, None if keep == "all" else kept_names, _side_tables(tables))


def run_engine(
    engine: _native.Engine, data: Any, parameters: Mapping[str, Any], tables: Mapping[str, Any] | None, tree: str | None
) -> Outputs:
    forms = [("input", to_form(data, tree)), *_side_tables(tables)]
    try:
        outputs = engine.run(forms, parameter_texts(parameters))
    except InputError as error:
        error.args = (_ADVISED_PARAMETER.sub(r'write `\1="\2"`', str(error)),)
        raise

    library = _gpu_library(forms)
    if library is not None:
        for table in outputs.values():
            for name, column in table.items():
                if isinstance(column, _native.DeviceArray):
                    table[name] = library.from_dlpack(column)
    return outputs


def to_dict(argument: str, given: object) -> dict[str, Any]:
    """Checks an argument that is a dict of things by their names, or `None`."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentError(f"`{argument}` must be a dict, with a name for each, but is {type(given).__name__}")
    return {str(name): value for name, value in given.items()}


def to_keep(keep: object) -> str | tuple[str, ...]:
    """Checks the argument `keep`. Names become strings, as those of a table's columns do."""
    if isinstance(keep, str):
        return keep
    if not isinstance(keep, Iterable):
        raise ArgumentError(f'`keep` must be a list of column names, or "all", but is {type(keep).__name__}')
    return tuple(map(str, keep))


def _side_tables(tables: Mapping[str, Any] | None) -> list[tuple[str, Form]]:
    return [(name, to_form(table)) for name, table in to_dict("tables", tables).items()]


def _gpu_library(forms: list[tuple[str, Form]]) -> Any:
    """That of the first column on a GPU."""
    for _, form in forms:
        if isinstance(form, Columns):
            for _, array in form.columns:
                if not isinstance(array, np.ndarray):
                    return _gpu.library_of(array)
    return None
