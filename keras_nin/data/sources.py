"""What a `data` argument may be."""

from pathlib import Path
from typing import TypeAlias

from keras_nin.data.tfds import from_tfds
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.data.folders import from_folder
from keras_nin_lite.files import PathLike

DataLike: TypeAlias = Dataset | PathLike


def load_dataset(data: DataLike) -> Dataset:
    """Open a folder of class folders, or else a TFDS dataset by name.

    Args:
        data: the folder or the name.

    Returns:
        A dataset that every `data` argument takes. Passing it on saves decoding the pictures twice.

    Example:
        >>> keras_nin.load_dataset("mnist").class_names[:3]  # doctest: +SKIP
        ['0', '1', '2']
    """
    if isinstance(data, Dataset):
        return data
    path = Path(data).expanduser()
    if path.is_dir():
        return from_folder(path)
    if path.exists():
        raise ValueError(f"{data} is a file. Give a folder of class folders; if this is an archive, unpack it first.")
    if not isinstance(data, str) or path.is_absolute() or data.startswith("."):
        raise FileNotFoundError(f"There is no folder {data}.")
    return from_tfds(data)
