"""Folders of class folders."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from keras_nin.data.dataset import Dataset
from keras_nin.data.images import Frame, UnreadablePicture, read_images

SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Formats that we cannot decode are listed too, so that they are reported and not silently left out.
PICTURE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif png webp bmp tif tiff gif heic heif avif jxl jp2 ppm pgm dng cr2 nef arw".split()  # noqa: SIM905
)
SIGNATURES = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sorts 2 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    visible = (entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(visible, key=lambda entry: natural_order(unicodedata.normalize("NFC", entry.name)))


def picture_files(folder: Path | str) -> Iterator[str]:
    """The pictures under a folder at any depth, known by their suffix or else by their first bytes."""
    for entry in _entries(folder):
        if entry.is_dir():
            yield from picture_files(entry.path)
        elif entry.name.rpartition(".")[2].lower() in PICTURE_SUFFIXES or _starts_like_a_picture(entry):
            yield entry.path


def _starts_like_a_picture(entry: os.DirEntry[str]) -> bool:
    if not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return bool(SIGNATURES.match(file.read(12)))


def _subfolders(folder: Path) -> dict[str, Path]:
    # macOS spells accents in another way, and a class must keep its name from one computer to the next.
    return {unicodedata.normalize("NFC", entry.name): Path(entry) for entry in _entries(folder) if entry.is_dir()}


def _classes(folder: Path) -> dict[str, list[str]]:
    classes = {name: list(picture_files(path)) for name, path in _subfolders(folder).items()}
    if not classes:
        raise ValueError(f"{folder} has no class folders. Put each class's pictures in a folder named after it.")
    if empty := [name for name, files in classes.items() if not files]:
        raise ValueError(f"These class folders in {folder} hold no pictures: {', '.join(empty)}")
    return classes


def _split_folders(root: Path) -> dict[str, Path]:
    found = _subfolders(root)
    if len(found) == 1 and _subfolders(only := next(iter(found.values()))) and only.name.lower() not in SPLIT_FOLDERS:
        return _split_folders(only)  # Unzipping often adds a level.
    splits: dict[str, Path] = {}
    for name, path in found.items():
        split = SPLIT_FOLDERS.get(name.lower())
        if split and splits.setdefault(split, path) != path:
            raise ValueError(f"{splits[split]} and {path} both look like the {split} split. Keep one.")
    # A class may be called "train", so a split is known by the class folders inside it.
    if not any(_subfolders(path) for path in splits.values()):
        return {"train": root}
    for name, path in found.items():
        if name.lower() not in SPLIT_FOLDERS and not _subfolders(path) and any(picture_files(path)):
            raise ValueError(f"{path} holds pictures but is in no split. Move it into one, or out of {root}.")
    return splits


def from_folder(root: Path) -> Dataset:
    folders = _split_folders(root)
    splits = {split: _classes(folder) for split, folder in folders.items()}
    first = "train" if "train" in splits else next(iter(splits))
    names = list(splits[first])
    for split, classes in splits.items():
        if unknown := [name for name in classes if name not in names]:
            raise ValueError(f"{folders[split]} has the classes {unknown}, but {folders[first]} has only {names}.")
    return Dataset(str(root), names, {split: partial(_read, classes, names) for split, classes in splits.items()})


def _read(classes: dict[str, list[str]], names: list[str], frame: Frame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    labels = [label for label, name in enumerate(names) for _ in classes.get(name, ())]
    files = (file for name in names for file in classes.get(name, ()))
    errors = []
    batch = []
    for count, (label, picture) in enumerate(zip(labels, read_images(files, frame), strict=True), 1):
        if isinstance(picture, UnreadablePicture):
            errors.append(str(picture))
        elif not errors:
            batch.append((picture, label))
            if len(batch) == 100 or count == len(labels):
                pictures, batch_labels = zip(*batch, strict=True)
                yield np.stack(pictures), np.array(batch_labels)
                batch = []
    if errors:
        raise UnreadablePicture(f"{'; '.join(errors)}. Remove or replace {'them' if errors[1:] else 'it'}.")
