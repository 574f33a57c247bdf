"""What a `data` argument may be."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from keras_nin.data.in_memory import Examples, from_memory
from keras_nin.data.tfds import from_tfds
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.data.paths import from_path
from keras_nin_lite.data.tables import Columns
from keras_nin_lite.files import PathLike

DataLike: TypeAlias = Dataset | PathLike | Examples | Mapping[str, Examples]


def load_dataset(
    data: DataLike,
    *,
    class_names: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
) -> Dataset:
    """Open labelled pictures.

    Args:
        data: a folder of class folders, a zip or tar of them, a CSV or TSV of files and labels, or a TFDS name. Or
            `(images, labels)` or a `tf.data.Dataset` of 0-255 pixels, or a dict of those by split.
        class_names: what the numbers in the labels of arrays or a `tf.data.Dataset` stand for.
        file_column, label_column, split_column: a table's headers, where they are not obvious.

    Returns:
        A dataset that every `data` argument takes. Passing it on saves decoding the pictures twice.

    Example:
        >>> keras_nin.load_dataset((np.zeros((2, 8, 8, 3), "uint8"), ["dog", "cat"])).class_names
        ['cat', 'dog']
    """
    columns = Columns(file_column, label_column, split_column)
    if isinstance(data, str | os.PathLike):
        if class_names is not None:
            raise ValueError(f"{data} names its own classes. `class_names` is for arrays and `tf.data`.")
        return from_path(data, columns) or from_tfds(os.fspath(data))
    if columns != Columns():
        raise ValueError("Only a CSV or TSV file has columns to choose.")
    return data if isinstance(data, Dataset) else from_memory(data, class_names)
