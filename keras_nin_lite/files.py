"""Writing files so that neither a kill nor a second writer leaves a broken one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Json: TypeAlias = dict[str, Any]

PARTIAL = ".partial"


def check_new(path: PathLike, overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise _taken(path)


def _taken(path: PathLike) -> FileExistsError:
    return FileExistsError(f"{path} exists. Choose another name, or pass --overwrite (`overwrite=True`).")


@contextmanager
def atomic(path: PathLike, overwrite: bool = True) -> Iterator[Path]:
    """Yield a name of this writer's own, and move it to `path` once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}-{os.urandom(8).hex()}{path.suffix}")
    try:
        yield partial
        if not overwrite:
            try:
                path.touch(exist_ok=False)  # Only one of several writers can create it.
            except FileExistsError:
                raise _taken(path) from None
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Json) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace")


def read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise ValueError(f"{path} is damaged. Restore it from a copy, or start again in another folder.") from None
