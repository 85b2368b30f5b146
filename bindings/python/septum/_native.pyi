from os import PathLike
from pathlib import Path
from typing import Any, final

import numpy as np

from ._tables import Form

__all__ = [
    "VERSION",
    "DeviceArray",
    "Engine",
    "Kernel",
    "Settings",
    "compile",
    "main",
    "set_nvrtc_folders",
    "variables",
    "workflow_files",
    "workflow_names",
]

VERSION: str

@final
class Settings:
    def __new__(cls, file: str | PathLike[str] | None, text: str, default_threads: int | None) -> Settings: ...

@final
class Engine:
    def __new__(
        cls,
        workflow: str | PathLike[str],
        settings: Settings,
        keep: list[str] | None,
        side_tables: list[tuple[str, Form]],
    ) -> Engine: ...
    @property
    def backend(self) -> str: ...
    @property
    def is_self_contained(self) -> bool: ...
    def run(self, tables: list[tuple[str, Form]], parameters: dict[str, str]) -> dict[str, dict[str, Any]]: ...

@final
class Kernel:
    """A kernel of a compiled source. Call it with its arguments, in the signature's order or by name."""

    @property
    def name(self) -> str:
        """Its name in the source."""

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """NumPy's type for each parameter, by name. That of a `STRUCT` has fields."""

    def __call__(self, *positional: Any, **named: Any) -> None: ...

@final
class DeviceArray:
    """A column on a GPU, which any library takes with its `from_dlpack`."""

    def __len__(self) -> int: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

def compile(text: str, path: str | PathLike[str] | None, settings: Settings) -> tuple[list[Kernel], list[str]]: ...
def main(arguments: list[str]) -> int: ...
def set_nvrtc_folders(folders: list[Path]) -> None: ...
def variables() -> bytes: ...
def workflow_files(name: str | PathLike[str], settings: Settings) -> tuple[list[Path], list[Path]]: ...
def workflow_names() -> list[str]: ...
