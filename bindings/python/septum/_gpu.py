"""Arrays on a GPU, and the libraries that they belong to."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

# DLPack's numbers for the host's memory: plain, and pinned by CUDA or ROCm.
_HOST_DEVICE_TYPES = (1, 3, 11)


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray) or not hasattr(type(array), "__dlpack_device__"):
        return False
    # An Awkward Array has the method, but answers only if it has no lists.
    if library_name(array) in ("awkward", "pyarrow"):
        return False
    return array.__dlpack_device__()[0] not in _HOST_DEVICE_TYPES


def library_name(value: object) -> str:
    """The package that defines the value's class. It tells libraries apart without importing any."""
    return type(value).__module__.partition(".")[0]


def library_of(array: Any) -> ModuleType | None:
    """The module whose `from_dlpack` makes arrays of the same kind, if there is one."""
    if hasattr(array, "__array_namespace__"):
        namespace: ModuleType = array.__array_namespace__()
        return namespace
    # A subclass, such as a parameter of a PyTorch model, may be defined anywhere.
    for base in type(array).__mro__:
        library = sys.modules.get(base.__module__.partition(".")[0])
        if hasattr(library, "from_dlpack"):
            return library
    return None


def widened(array: Any) -> Any:
    """Floats of 16 bits as `float32`, which holds them exactly. Any other array stays as it is."""
    if getattr(array, "itemsize", None) != 2 or "float" not in str(array.dtype):
        return array
    library = library_of(array)
    return array if library is None else library.asarray(array, dtype=library.float32)
