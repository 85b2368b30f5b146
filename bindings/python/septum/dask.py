"""Many inputs on a Dask cluster. Dask schedules them, and does them again if a worker is lost."""

import os
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import _native
from ._config import Config, Layers
from ._engine import Keep, Outputs, WorkflowName, open_engine, run_engine, to_dict, to_keep
from ._errors import ArgumentError, Error, MissingPackageError

try:
    import distributed
except ImportError as cause:
    raise MissingPackageError("`septum.dask` needs Dask; `pip install 'septum[dask]'` brings it") from cause

__all__ = ["run"]

# The scheduler holds the workflow's files, and each worker gets them.
_MAX_SENT_BYTES = 256 << 20
# A worker keeps the engines of this many calls of `run`.
_MAX_ENGINES = 2


@dataclass(frozen=True)
class _Job:
    """All that a worker needs beside an input."""

    token: str
    # This and the configuration's file are built-in names, or else absolute paths that stand for the worker's copies.
    workflow: str
    layers: Layers
    files: dict[str, bytes]
    tables: dict[str, Any]
    keep: Keep
    tree: str | None
    parameters: dict[str, Any]


def run(
    workflow: WorkflowName,
    files: Iterable[Any],
    parameters: Mapping[str, Any] | None = None,
    /,
    *,
    client: "distributed.Client | None" = None,
    retries: int = 0,
    config: Config = None,
    tables: Mapping[str, Any] | None = None,
    keep: Keep = (),
    tree: str | None = None,
    **named_parameters: Any,
) -> list[Outputs]:
    """Runs a workflow on each input, and returns the outputs in the order of the inputs.

    Each worker has one engine, with as many threads as the worker has unless the configuration says otherwise.
    It is sent the workflow's file, its sources and libraries, its side tables, and a configuration file.

    Args:
        workflow: As for `Engine`, like `config`, `tables` and `keep`.
        files: Paths that the workers can read, or tables in memory.
        parameters: As for `Engine.run`, like `tree` and `named_parameters`.
        client: The cluster; the current one if not given.
        retries: How often Dask tries an input again that has raised an error.
    """
    if isinstance(files, (str, os.PathLike, Mapping)):
        raise ArgumentError("`files` must be a list of inputs")
    if client is None:
        try:
            client = distributed.get_client()
        except ValueError as cause:
            raise ArgumentError("there is no Dask client; make one, or pass it as `client`") from cause

    layers = Layers.of(config)
    name = os.fspath(workflow)
    if _is_path(name):
        name = _real_path(name)
    if layers.file is not None and layers.has_file():
        layers = replace(layers, file=_real_path(layers.file))
    job = _Job(
        token=uuid.uuid4().hex,
        workflow=name,
        layers=layers,
        files=_read_own_files(name, layers),
        tables={name: _for_workers(table) for name, table in to_dict("tables", tables).items()},
        keep=to_keep(keep),
        tree=tree,
        parameters=to_dict("parameters", parameters) | named_parameters,
    )
    # As a task it can be made again. Data that was scattered would be lost with its worker.
    sent_job = client.submit(_Sealed(job).open, key=f"septum-job-{job.token}")
    inputs = [_Sealed(_for_workers(data)) for data in files]
    futures = client.map(_run_input, inputs, job=sent_job, key="septum", pure=False, retries=retries)
    try:
        outputs: list[Outputs] = client.gather(futures)
    finally:
        # A traceback would keep the futures, and Dask works on as long as they exist.
        for future in (*futures, sent_job):
            future.release()
    return outputs


class _Sealed:
    """Keeps Dask from looking into a value for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _for_workers(table: Any) -> Any:
    """A worker has another current folder. A path that starts at the input's folder needs none."""
    if isinstance(table, (str, os.PathLike)) and not os.fspath(table).startswith("{dir}"):
        return os.path.abspath(os.path.expanduser(table))
    return table


def _is_path(workflow: str) -> bool:
    return os.path.exists(workflow) and workflow not in _native.workflow_names()


def _real_path(path: str) -> str:
    """A source's includes are known by their real paths, and must lie beside it in the copy."""
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _read_own_files(workflow: str, layers: Layers) -> dict[str, bytes]:
    """The contents, by absolute path. A side table that the workflow names by an absolute path is not its own."""
    # The paths that start at the workflow's folder are then relative too.
    if os.path.isabs(workflow):
        workflow = os.path.join(os.curdir, os.path.relpath(workflow))
    code, side_tables = _native.workflow_files(workflow, layers.to_settings())
    paths = {*code, *(path for path in side_tables if not path.is_absolute())}
    if layers.file is not None and layers.has_file():
        paths.add(Path(layers.file))

    size_bytes = sum(path.stat().st_size for path in paths)
    if size_bytes > _MAX_SENT_BYTES:
        raise ArgumentError(
            f"the workflow's files have {size_bytes >> 20} MiB, and at most {_MAX_SENT_BYTES >> 20} are sent; "
            "give large side tables an absolute path that the workers can read"
        )
    return {os.path.abspath(path): path.read_bytes() for path in paths}


class _WorkerEngine:
    """A job's engine, with the copies of its files. They are removed with it."""

    def __init__(self, job: _Job) -> None:
        worker = distributed.get_worker()
        self._folder = tempfile.TemporaryDirectory(prefix="septum-", dir=worker.local_directory)
        for path, contents in job.files.items():
            copy = Path(self._copy_of(path))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(contents)

        layers = replace(job.layers, file=job.layers.file and self._copy_of(job.layers.file))
        settings = layers.to_settings(default_threads=worker.state.nthreads)
        with self.naming_originals():
            self.engine = open_engine(self._copy_of(job.workflow), settings, job.tables, job.keep)

    @contextmanager
    def naming_originals(self) -> Iterator[None]:
        """An error names the user's files, and not their copies."""
        try:
            yield
        except Error as error:
            raise type(error)(str(error).replace(self._folder.name, "")) from None

    def _copy_of(self, name: str) -> str:
        return self._folder.name + name if os.path.isabs(name) else name


# By the job's token, the oldest first.
_engines: dict[str, _WorkerEngine] = {}
_engines_lock = threading.Lock()


def _run_input(data: _Sealed, job: _Job) -> Outputs:
    with _engines_lock:
        if job.token not in _engines:
            _engines[job.token] = _WorkerEngine(job)
        own = _engines[job.token]
        for token in list(_engines)[:-_MAX_ENGINES]:
            del _engines[token]
    with own.naming_originals():
        return run_engine(own.engine, data.open(), job.parameters, None, job.tree)
