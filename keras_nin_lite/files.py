"""Writing files so that neither a kill nor a second writer leaves a broken one."""

import errno
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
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
def naming_a_full_disk(folder: PathLike, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"The disk that holds {folder} is full. {advice}") from None


def naming_a_temporary_disk() -> AbstractContextManager[None]:
    return naming_a_full_disk(tempfile.gettempdir(), "Free some space, or point TMPDIR at a larger disk.")


@contextmanager
def atomic(path: PathLike, overwrite: bool = True) -> Iterator[Path]:
    """Yield a name of this writer's own, and move it to `path` once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}-{os.urandom(8).hex()}{path.suffix}")
    try:
        with naming_a_full_disk(path.parent, "What was saved before is whole. Free some space, and try again."):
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
