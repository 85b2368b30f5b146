"""Kernels from a source."""

import os
import warnings

from . import _native
from ._config import Config, Layers
from ._errors import ArgumentError, NoAttributeError
from ._native import Kernel


class Module:
    """The kernels of one source, each an attribute under its own name."""

    def __init__(self, kernels: list[Kernel]) -> None:
        vars(self).update({kernel.name: kernel for kernel in kernels})

    def __repr__(self) -> str:
        return f"<septum.Module with the kernels {', '.join(vars(self))}>"

    def __getattr__(self, name: str) -> Kernel:
        raise NoAttributeError(f"the source has no kernel `{name}`; it has {', '.join(vars(self))}")


def compile(source: str | os.PathLike[str], config: Config = None) -> Module:
    """Checks a kernel source, and returns its kernels. Each is compiled for a device on its first launch there.

    Args:
        source: The text of the source. A file is given as a `pathlib.Path`, and may then include others.
        config: As for `Engine`.
    """
    settings = Layers.of(config).to_settings()
    if isinstance(source, str):
        if "\n" not in source and source.endswith((".c", ".cpp")):
            raise ArgumentError(f"a string is the source's text; for a file, pass `pathlib.Path({source!r})`")
        kernels, messages = _native.compile(source, None, settings)
    elif isinstance(source, os.PathLike):
        kernels, messages = _native.compile("", source, settings)
    else:
        raise ArgumentError(f"a source is a string or a path, but this is {type(source).__name__}")

    for message in messages:
        warnings.warn(message, SyntaxWarning, stacklevel=2)
    return Module(kernels)
