"""How the search for copies grows with the number of pictures."""

import time

import numpy as np

import keras_nin
from keras_nin_lite.data.copies import copy_groups, thumbnails
from keras_nin_lite.pictures.frame import Frame


def copies() -> None:
    """CIFAR-10 under its eight turns and mirrorings, and two in negative, gives 500,000 different pictures."""
    split = keras_nin.load_dataset("cifar10").split("train", Frame((32, 32)))
    print("\nThe search for copies")
    rows = []
    start = time.perf_counter()
    for number in range(10):
        turned = (np.rot90(images, number, (1, 2)) for images, _ in split.batches())
        rows.append(thumbnails((255 - x if number > 7 else x[:, ::-1] if number > 3 else x) for x in turned))
    print(f"  thumbnails: {1e6 * (time.perf_counter() - start) / 500_000:.0f} microseconds a picture")
    copy_groups(rows[0][:100])  # The first call imports SciPy.
    for count in (50_000, 500_000):
        start = time.perf_counter()
        groups = copy_groups(np.concatenate(rows)[:count])
        print(
            f"  {count:9,} pictures {time.perf_counter() - start:6.2f} s, {count - len(set(groups)):,} copies",
            flush=True,
        )
