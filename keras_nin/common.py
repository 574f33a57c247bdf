"""The few names that every part of the package uses."""

import importlib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[Any, ...]
PathLike: TypeAlias = str | os.PathLike[str]

PARTIAL = ".partial"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise ValueError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"`{name}` must be a whole number, at least {least}. Received: {name}={value!r}")


def check_rate(name: str, value: Any) -> None:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise ValueError(f"`{name}` must be at least 0 and below 1. Received: {name}={value!r}")


def check_new(path: PathLike, overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite (`overwrite=True`).")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a name to write to, and move it to `path` once it is whole, so that a kill leaves no half file."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}. Install keras_nin with its [{extra}] extra.") from None
