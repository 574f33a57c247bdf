"""What an `images` argument may be, and which files in a folder are pictures."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeAlias

import numpy as np
from PIL import Image

from keras_nin_lite.files import PathLike
from keras_nin_lite.pictures.decoding import UnreadablePicture, read_picture
from keras_nin_lite.pictures.frame import Frame

Source: TypeAlias = PathLike | np.ndarray | Image.Image
Images: TypeAlias = Source | Iterable["Images"]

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
    elif isinstance(images, Image.Image):
        yield images
    elif hasattr(images, "shape"):
        yield np.asarray(images)
    elif isinstance(images, Iterable):
        for item in images:
            yield from each_source(item)
    else:
        raise ValueError(f"Pictures must be paths, arrays or Pillow images. Received: {images!r}")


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
        elif entry.name.rpartition(".")[2].lower() in PICTURE_SUFFIXES or _starts_like_a_picture(entry):
            yield entry.path


def _starts_like_a_picture(entry: os.DirEntry[str]) -> bool:
    if not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return bool(SIGNATURES.match(file.read(12)))


def read_pictures(paths: Iterable[PathLike], frame: Frame) -> Iterator[tuple[PathLike, np.ndarray | UnreadablePicture]]:
    """Each file with its picture or its error, in order. They are decoded in parallel, a bounded number at a time."""

    def attempt(path: PathLike) -> np.ndarray | UnreadablePicture:
        try:
            return read_picture(path, frame)
        except UnreadablePicture as error:
            return error

    remaining = iter(paths)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        while chunk := list(islice(remaining, 64)):
            yield from zip(chunk, (pool.map if _gains_from_threads(chunk) else map)(attempt, chunk), strict=True)


def _gains_from_threads(paths: Sequence[PathLike]) -> bool:
    """A small file's time goes in Python, where threads only get in each other's way."""
    return len(paths) > 1 and sum(os.path.getsize(path) for path in paths[:4] if os.path.isfile(path)) > 30_000
