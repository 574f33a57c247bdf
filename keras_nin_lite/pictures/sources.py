"""What an `images` argument may be, and which files in a folder are pictures."""

import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO, TypeAlias, TypeVar

import numpy as np
from PIL import Image

from keras_nin_lite.files import PathLike
from keras_nin_lite.machine import usable_cores
from keras_nin_lite.pictures.decoding import Encoded, File, UnreadablePicture, read_picture
from keras_nin_lite.pictures.frame import Frame

Source: TypeAlias = File | np.ndarray | Image.Image
OneFile: TypeAlias = PathLike | bytes | BinaryIO
Images: TypeAlias = OneFile | Source | Iterable["Images"]
SomeFile = TypeVar("SomeFile", bound=File)

# Formats that we cannot decode are listed too, so that they are reported and not silently left out.
PICTURE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif png webp bmp tif tiff gif heic heif hif avif ppm pgm pbm pnm jxl jp2 dng cr2 cr3 nef arw".split()  # noqa: SIM905
)
SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0|....ftyp(hei[cx]|mif1|avif)|P[56]\s[\d#]",
    re.DOTALL,
)


def each_source(images: Images) -> Iterator[Source]:
    """The files, arrays and Pillow images in `images`. A folder stands for the pictures under it."""
    if isinstance(images, str | os.PathLike):
        if not os.path.isdir(images):
            yield images
            return
        files = picture_files(os.fspath(images))
        if (first := next(files, None)) is None:
            raise ValueError(f"There are no pictures in {os.fspath(images)}.")
        yield first
        yield from files
    elif isinstance(images, Image.Image | Encoded):
        yield images
    elif isinstance(images, bytes | bytearray | memoryview) or hasattr(images, "read"):
        yield as_file(images)
    elif hasattr(images, "shape"):
        yield np.asarray(images)
    elif isinstance(images, Iterable):
        for item in images:
            yield from each_source(item)
    else:
        raise ValueError(f"Pictures must be paths, bytes, open files, arrays or Pillow images. Received: {images!r}")


def as_file(source: object) -> File:
    """An open file is read at once and from its start, since its owner may have peeked at it, or may soon close it."""
    if isinstance(source, str | os.PathLike):
        return source
    content = source
    if hasattr(source, "read"):
        if hasattr(source, "seek") and getattr(source, "seekable", lambda: True)():
            source.seek(0)
        content = None if isinstance(source, io.TextIOBase) else source.read()
    if not isinstance(content, bytes | bytearray | memoryview):
        raise ValueError(f"A picture file is a path, its bytes, or a file opened with 'rb'. Received: {source!r}")
    name = getattr(source, "filename", None) or getattr(source, "name", None)  # The first is a web upload's.
    return Encoded(bytes(content), name if isinstance(name, str) else None)


def has_picture_suffix(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in PICTURE_SUFFIXES


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sorts 2 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


def visible_entries(folder: PathLike) -> list[os.DirEntry[str]]:
    visible = (entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(visible, key=lambda entry: natural_order(unicodedata.normalize("NFC", entry.name)))


def picture_files(folder: PathLike) -> Iterator[str]:
    """The pictures under a folder at any depth, known by their suffix or else by their first bytes."""
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from picture_files(entry.path)
        elif has_picture_suffix(entry.name) or _starts_like_a_picture(entry):
            yield entry.path


def _starts_like_a_picture(entry: os.DirEntry[str]) -> bool:
    if not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return bool(SIGNATURES.match(file.read(12)))


def read_pictures(paths: Iterable[SomeFile], frame: Frame) -> Iterator[tuple[SomeFile, np.ndarray | UnreadablePicture]]:
    """Each file with its picture or its error, in order. They are decoded in parallel, a bounded number at a time."""

    def attempt(path: File) -> np.ndarray | UnreadablePicture:
        try:
            return read_picture(path, frame)
        except UnreadablePicture as error:
            return error

    remaining = iter(paths)
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        while chunk := list(islice(remaining, 64)):
            yield from zip(chunk, (pool.map if _gains_from_threads(chunk) else map)(attempt, chunk), strict=True)


def _gains_from_threads(paths: Sequence[File]) -> bool:
    """A small file's time goes in Python, where threads only get in each other's way."""
    return len(paths) > 1 and sum(map(_size_of, paths[:4])) > 30_000


def _size_of(file: File) -> int:
    if isinstance(file, Encoded):
        return len(file.content)
    return os.path.getsize(file) if os.path.isfile(file) else 0
