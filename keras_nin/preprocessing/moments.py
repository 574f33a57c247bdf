"""Principal components of a stream of batches."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from keras_nin.layers.types import Tensor

ImageData: TypeAlias = Tensor  # An array, or any iterable of them.


def image_batches(data: ImageData) -> Iterator[np.ndarray]:
    """Batches from an array, or from a dataset of images, of batches, or of pairs with labels."""
    if hasattr(data, "shape"):
        data = [data[start : start + 2000] for start in range(0, len(data), 2000)]
    for item in data:
        images = np.asarray(item[0] if isinstance(item, tuple) else item)
        yield images[None] if images.ndim == 3 else images


def principal_components(rows: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variances (largest first, over N) and the eigenvector columns, in one pass over 2-D batches."""
    count = 0
    origin = None
    total = np.zeros(())
    products = np.zeros(())
    for batch in rows:
        if origin is None:
            # Sums about a point near the mean stay accurate in float32, which is twice as fast.
            origin = batch.mean(0, dtype="float32")
        batch = batch.astype("float32") - origin
        count = count + len(batch)
        total = total + batch.sum(0, "float64")
        products = products + batch.T @ batch
    if origin is None:
        raise ValueError("`adapt` got no images.")
    shift = total / count
    # SciPy's `eigh` has threads of its own, which would compete with those that NumPy's products left spinning.
    variances, vectors = np.linalg.eigh(products / count - np.outer(shift, shift))
    return origin + shift, np.maximum(variances[::-1], 0), vectors[:, ::-1]
