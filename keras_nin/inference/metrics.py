"""Scores for a table of probabilities."""

import keras
import numpy as np

from keras_nin.data.dataset import Split
from keras_nin.models.running import batch_size_for
from keras_nin.models.scores import run

CALIBRATION_BINS = 15


def run_batched(model: keras.Model, images: np.ndarray) -> np.ndarray:
    step = batch_size_for(images.shape[1:])
    return np.concatenate([run(model, images[start : start + step]) for start in range(0, len(images), step)])


def probabilities_of(model: keras.Model, split: Split) -> np.ndarray:
    return np.concatenate([run(model, images) for images, _ in split.batches(batch_size_for(split.store.shape[1:]))])


def score(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy, top-5 accuracy, cross-entropy, and the expected calibration error over equal-width bins."""
    ranking = np.argsort(-probabilities, axis=1, kind="stable")[:, :5]
    right = ranking[:, 0] == labels
    confidence = probabilities.max(1).astype("float64")
    bins = np.minimum(np.nan_to_num(confidence) * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return {
        "accuracy": float(right.mean()),
        "top5_accuracy": float((ranking == labels[:, None]).any(1).mean()),
        "loss": float(-np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-30)).mean()),
        "calibration_error": float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels)),
    }
