"""Opens a folder, an archive or a table, by its path."""

from pathlib import Path

from keras_nin_lite.data import archives, tables
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.data.folders import from_folder
from keras_nin_lite.data.tables import Columns
from keras_nin_lite.files import PathLike


def from_path(data: PathLike, columns: Columns) -> Dataset | None:
    """`None` for what may be a TFDS name."""
    path = Path(data).expanduser()
    name = path.name.lower()
    if path.is_file() and name.endswith(tables.SUFFIXES):
        return tables.from_table(path, columns)
    is_a_path = not isinstance(data, str) or path.is_absolute() or data.startswith(".")
    if not path.exists() and (is_a_path or name.endswith((*tables.SUFFIXES, *archives.SUFFIXES))):
        raise FileNotFoundError(f"There is no {'file' if path.suffix else 'folder'} {data}.")
    if columns != Columns():
        raise ValueError(f"Only a CSV or TSV file has columns to choose, and {data} is not one.")
    if path.is_dir():
        return from_folder(path)
    if path.exists() and not name.endswith(archives.SUFFIXES):
        raise ValueError(f"{data} is a file, but no zip, tar, CSV or TSV. Give one of those, or a folder.")
    return archives.from_archive(path) if path.exists() else None
