"""What int8 costs on the CIFAR-10 test split, which TFDS must have or fetch."""

import tempfile
from pathlib import Path

import keras_nin


def int8_accuracy() -> None:
    data = keras_nin.load_dataset("cifar10")
    print("\nCIFAR-10 test accuracy")
    for record in keras_nin.list_weights():
        if record.dataset == "cifar10":
            print(f"  {record.id}: float32 {record.test_accuracy:.2%}", end="")
            for suffix in ("tflite", "onnx"):
                with tempfile.TemporaryDirectory() as folder:
                    path = keras_nin.export(record.id, Path(folder, f"model.{suffix}"), int8=True, data=data).path
                    accuracy = keras_nin.evaluate(path, data)["accuracy"]
                    print(f", {suffix} {accuracy:.2%} in {path.stat().st_size / 1e6:.1f} MB", end="")
            print(flush=True)
