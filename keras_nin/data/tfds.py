"""TensorFlow Datasets."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from keras_nin.data.autotuning import without_autotuning
from keras_nin_lite.data.dataset import BATCH, Batch, Dataset
from keras_nin_lite.data.folders import SPLIT_WORDS
from keras_nin_lite.data.stores import Catalogue
from keras_nin_lite.pictures.arrays import fit_array
from keras_nin_lite.pictures.decoding import Encoded
from keras_nin_lite.pictures.frame import Frame

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder

# The bytes before and after each record in a TFRecord file.
RECORD_HEAD = 12
RECORD_TAIL = 4


def from_tfds(name: str) -> Dataset:
    import tensorflow_datasets as tfds  # It takes a second to import, and prediction does not need it.

    try:
        builder = tfds.builder(name)
    except (tfds.core.DatasetNotFoundError, ValueError):
        raise ValueError(f"{name!r} is neither a folder nor a TFDS dataset such as cifar10 or mnist.") from None
    image, label = (dict(builder.info.features).get(key) for key in _keys(builder))
    if not isinstance(image, tfds.features.Image) or not isinstance(label, tfds.features.ClassLabel):
        raise ValueError(f"The TFDS dataset {name!r} does not have an image and a class label for each example.")
    if not builder.is_prepared():
        try:
            builder.download_and_prepare()
        except (tfds.download.DownloadError, OSError, AssertionError) as error:  # TFDS asserts on manual downloads.
            raise OSError(f"TFDS could not download {name!r} into {builder.data_dir_root}: {error}") from None

    splits = [str(split) for split in builder.info.splits if _has_labels(builder, split)]
    if not splits:
        raise ValueError(f"No split of the TFDS dataset {name!r} has labels.")
    readers = {_usual_name(split, splits): partial(_read, builder, split) for split in splits}
    image, label = (builder.info.features[key] for key in _keys(builder))  # Label names exist only once prepared.
    height, width, channels = image.shape
    counts = {info.name: info.num_examples for info in builder.info.splits.values() if info.name in splits}
    catalogues = {_usual_name(x, splits): (count, partial(_catalogue, builder, x)) for x, count in counts.items()}
    is_tfrecord = builder.info.file_format == tfds.core.FileFormat.TFRECORD
    size = (height, width) if height and width else None
    return Dataset(name, list(label.names), readers, size, channels or 3, catalogues=catalogues if is_tfrecord else {})


def _catalogue(builder: "DatasetBuilder", split: str) -> Catalogue:
    """Reads through the shards once, decoding nothing, to note each example's label and place."""
    image_key, label_key = _keys(builder)
    shards = [str(path) for path in builder.info.splits[split].filepaths]
    label_feature = {label_key: tf.io.FixedLenFeature((), tf.int64)}

    def describe(records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.io.parse_example(records, label_feature)[label_key], tf.strings.length(records)

    batches = without_autotuning(tf.data.TFRecordDataset(shards).batch(BATCH).map(describe))
    labels, sizes = map(np.concatenate, zip(*batches.as_numpy_iterator(), strict=True))
    _check_labelled(labels, builder, split)
    first_rows = np.cumsum([0, *builder.info.splits[split].shard_lengths])
    starts = np.cumsum(np.append(0, sizes.astype("int64") + RECORD_HEAD + RECORD_TAIL))

    def file(row: int) -> Encoded:
        shard = np.searchsorted(first_rows, row, "right") - 1
        with tf.io.gfile.GFile(shards[shard], "rb") as records:
            records.seek(int(starts[row] - starts[first_rows[shard]]) + RECORD_HEAD)
            example = tf.train.Example.FromString(records.read(int(sizes[row])))
        return Encoded(example.features.feature[image_key].bytes_list.value[0], f"{builder.name} {split}[{row}]")

    return Catalogue(labels, sizes, file)


def _keys(builder: "DatasetBuilder") -> tuple[str, str]:
    """The names of the image and of its label."""
    declared = builder.info.supervised_keys
    is_pair = declared and len(declared) == 2 and all(isinstance(key, str) for key in declared)
    return tuple(declared) if is_pair else ("image", "label")


def _usual_name(split: str, splits: list[str]) -> str:
    usual = SPLIT_WORDS.get(split, split)
    return split if usual in splits else usual


def _examples(builder: "DatasetBuilder", split: str) -> tf.data.Dataset:
    import tensorflow_datasets as tfds

    image, label = _keys(builder)
    examples = builder.as_dataset(split=split, read_config=tfds.ReadConfig(try_autocache=False))
    return examples.map(lambda example: (example[image], example[label]))


def _has_labels(builder: "DatasetBuilder", split: str) -> bool:
    """TFDS gives -1 for a label that is withheld."""
    return any(label >= 0 for _, label in without_autotuning(_examples(builder, split).take(1)))


def _check_labelled(labels: np.ndarray, builder: "DatasetBuilder", split: str) -> None:
    if labels.min() < 0:
        raise ValueError(f"Some examples in the {split!r} split of {builder.name} have no label.")


def _read(builder: "DatasetBuilder", split: str, frame: Frame) -> Iterator[Batch]:
    pairs = _examples(builder, split)
    if not frame.size or builder.info.features[_keys(builder)[0]].shape != frame.shape:
        fitted = partial(fit_array, frame=frame)
        pairs = pairs.map(lambda x, y: (tf.numpy_function(fitted, [x], tf.uint8), y), tf.data.AUTOTUNE)
    for images, labels in without_autotuning(pairs.batch(BATCH).prefetch(1)).as_numpy_iterator():
        _check_labelled(labels, builder, split)
        yield images, labels
