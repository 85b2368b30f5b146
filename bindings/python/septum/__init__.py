"""Write a kernel once, and run it with the same bits on the CPU, CUDA, HIP or OpenCL.

`run` and `Engine` run workflows on tables, `compile` makes kernels that take arrays, `CLUE` is a
scikit-learn estimator, and `septum.dask.run` spreads many files over a cluster.
"""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from . import _native
from ._errors import (
    ArgumentError,
    CompileError,
    ConfigError,
    DeviceError,
    Error,
    FileError,
    ForkError,
    InputError,
    KernelError,
    NotFoundError,
    OutOfMemoryError,
    UnavailableError,
)
from ._native import DeviceArray, Kernel

if TYPE_CHECKING:
    from . import dask as dask
    from ._clue import CLUE
    from ._engine import Engine, run
    from ._module import Module, compile

__version__: str = _native.VERSION
__all__ = [
    "CLUE",
    "ArgumentError",
    "CompileError",
    "ConfigError",
    "DeviceArray",
    "DeviceError",
    "Engine",
    "Error",
    "FileError",
    "ForkError",
    "InputError",
    "Kernel",
    "KernelError",
    "Module",
    "NotFoundError",
    "OutOfMemoryError",
    "UnavailableError",
    "compile",
    "run",
]

# These are imported on first use, so that the command starts without NumPy, and `run` without scikit-learn.
_MODULE_OF = {"CLUE": "._clue", "Engine": "._engine", "run": "._engine", "Module": "._module", "compile": "._module"}

# Where NVIDIA's wheels for CUDA 13 and 12 put NVRTC, inside their package.
_NVRTC_FOLDERS = ("cu13/lib", "cuda_nvrtc/lib")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "dask":
            return importlib.import_module(".dask", __name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(_MODULE_OF[name], __name__), name)
        globals()[name] = value
        return value


def _nvrtc_folders() -> list[Path]:
    package = importlib.util.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    return [Path(root, folder) for root in roots for folder in _NVRTC_FOLDERS]


_native.set_nvrtc_folders(_nvrtc_folders())
