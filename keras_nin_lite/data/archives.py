"""Zip and tar files of class folders. They are unpacked into a temporary folder, which goes with the dataset."""

import dataclasses
import functools
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.data.folders import from_folder
from keras_nin_lite.files import naming_a_temporary_disk

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# An archive may unpack to this many times its size, or to `ALWAYS_ALLOWED` bytes. Real pictures hardly compress.
MOST_GROWTH = 200
ALWAYS_ALLOWED = 1_000_000_000
# What a file takes on disk, however small it is.
BLOCK = 4096


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


@dataclass(frozen=True)
class Unpacked(os.PathLike[str]):
    """A file that is opened in the temporary folder, which it keeps alive, and is named by its place in the archive."""

    archive: Path
    folder: tempfile.TemporaryDirectory[str]
    path: str

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return f"{self.archive}{self.path.removeprefix(self.folder.name)}"


def from_archive(archive: Path) -> Dataset:
    folder = tempfile.TemporaryDirectory(prefix="keras_nin-")
    try:
        with naming_a_temporary_disk():
            _unpack(archive, Path(folder.name))
        dataset = from_folder(Path(folder.name), functools.partial(Unpacked, archive, folder))
    except ValueError as error:
        folder.cleanup()
        raise ValueError(str(error).replace(folder.name, str(archive))) from None
    return dataclasses.replace(dataset, name=str(archive))


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files are written, and only inside `folder`."""
    allowed = max(MOST_GROWTH * archive.stat().st_size, ALWAYS_ALLOWED)
    total = 0
    try:
        for member in _zip_members(archive) if archive.suffix.lower() == ".zip" else _tar_members(archive):
            total += max(member.size, BLOCK)
            if total > allowed:
                raise ValueError(f"{archive} unpacks to over {MOST_GROWTH} times its size. Unpack it, if you trust it.")
            name = PureWindowsPath(member.name)  # It takes both kinds of slash.
            parts = name.parts[1:] if name.anchor else name.parts
            target = folder.joinpath(*parts)
            if ".." in parts or not target.is_relative_to(folder):
                raise ValueError(f"{archive} holds {member.name}, which leads out of the archive.")
            if source := member.open():
                target.parent.mkdir(parents=True, exist_ok=True)
                with source, target.open("xb") as file:
                    shutil.copyfileobj(source, file)
                    total += file.tell() - member.size  # A link has no size of its own, and becomes a copy.
    except FileExistsError:
        raise ValueError(f"{archive} holds {member.name} twice.") from None
    except (KeyError, RecursionError):
        raise ValueError(f"{archive} holds {member.name}, which is a link to something outside it.") from None
    except UnicodeDecodeError:
        raise ValueError(f"The names in {archive} are not in UTF-8. Unpack it, and give the folder.") from None
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, RuntimeError) as error:
        raise ValueError(f"Cannot unpack {archive}: it is damaged, encrypted or not an archive ({error})") from None


def _zip_members(path: Path) -> Iterator[Member]:
    # macOS writes names in UTF-8 without saying so.
    with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
        for info in archive.infolist():
            if not info.filename.endswith(("/", "\\")):
                yield Member(info.filename, info.file_size, functools.partial(archive.open, info))


def _tar_members(path: Path) -> Iterator[Member]:
    with tarfile.open(path) as archive:
        for info in archive:
            file = functools.partial(archive.extractfile, info)
            yield Member(info.name, info.size if info.isfile() else 0, file)
