"""Finds the picture that a cell of a table names."""

import os
import re
import unicodedata
import urllib.parse
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

from keras_nin_lite.data.folders import split_in
from keras_nin_lite.pictures.sources import has_picture_suffix, picture_files

Key: TypeAlias = tuple[str, ...]

# Label Studio gives an upload a folder and a random prefix, and names a local file in a query.
UPLOAD = re.compile(r"/data/upload/\d+/((?:[0-9a-f]{8}-)?(.+))$")
LOCAL_FILE = re.compile(r"/data/local-files/\?d=(.+)$")


def _key(path: str) -> Key:
    """A path's parts, without regard to case, the kind of slash or how accents are spelt."""
    return PureWindowsPath(unicodedata.normalize("NFC", path).casefold()).parts


class Locator:
    """A cell is a path from the table's folder. Failing that, it is matched with the pictures under that folder."""

    def __init__(self, table: Path) -> None:
        self.table = table
        self.root = table.parent

    def find(self, cell: str, split: str, where: str) -> str | None:
        if os.path.isfile(path := os.path.join(self.root, cell)):
            return os.path.normpath(path)
        marked = UPLOAD.search(cell) or LOCAL_FILE.search(cell)
        for name in map(urllib.parse.unquote, marked.groups()) if marked else [cell]:
            if matches := self._matches(_key(name)):
                return os.path.normpath(self._only(matches, split, where))
        return None

    def _matches(self, key: Key) -> list[str]:
        """The cell may lack a file's first folders or its suffix, or begin with another computer's folders."""
        if key in self._by_ending:
            return self._by_ending[key]
        endings = (key[start:] for start in range(1, len(key)))
        return next((self._by_whole_path[ending] for ending in endings if ending in self._by_whole_path), [])

    def _only(self, matches: list[str], split: str, where: str) -> str:
        """Competitions number the pictures of each split from 1."""
        split = split_in(self.table.stem) or split if split == "train" else split
        in_split = [x for x in matches if split in map(split_in, Path(x).relative_to(self.root).parts[:-1])]
        if len(matches) > 1 and len(in_split) != 1:
            raise ValueError(f"{where} could mean {matches[0]} or {matches[1]}. Give the path from {self.root}.")
        return (in_split or matches)[0]

    @cached_property
    def _by_whole_path(self) -> dict[Key, list[str]]:
        found: dict[Key, list[str]] = {}
        for file in picture_files(self.root):
            key = _key(os.path.relpath(file, self.root))
            stem = key[-1].rpartition(".")[0] if has_picture_suffix(file) else key[-1]
            # A spreadsheet drops the zeros that a number begins with.
            for name in {key[-1], stem, re.sub(r"^0+(?=\d+$)", "", stem)}:
                found.setdefault((*key[:-1], name), []).append(file)
        return found

    @cached_property
    def _by_ending(self) -> dict[Key, list[str]]:
        found: dict[Key, list[str]] = {}
        for key, files in self._by_whole_path.items():
            for start in range(len(key)):
                found.setdefault(key[start:], []).extend(files)
        return found
