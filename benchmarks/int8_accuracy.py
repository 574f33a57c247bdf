"""What int8 costs on the CIFAR-10 test split, which TFDS must have or fetch."""

import tempfile
from pathlib import Path

import numpy as np

import keras_nin
from keras_nin.data.images import Frame
from keras_nin.serving import litert


def int8_accuracy() -> None:
    data = keras_nin.load_dataset("cifar10")
    print("\nCIFAR-10 test accuracy")
    for record in keras_nin.list_weights():
        if record.dataset == "cifar10":
            with tempfile.TemporaryDirectory() as folder:
                path = keras_nin.export(record.id, Path(folder, "model.tflite"), int8=True, data=data).path
                batches = data.batches("test", Frame((32, 32)))
                right = np.concatenate([litert.run(path, x.astype("float32")).argmax(1) == y for x, y in batches])
                size = path.stat().st_size / 1e6
            print(f"  {record.id}: float32 {record.test_accuracy:.2%}, LiteRT int8 {right.mean():.2%}, {size:.1f} MB")
