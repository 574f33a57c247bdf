"""Scores for a table of probabilities."""

import math

import numpy as np

from keras_nin_lite.files import Json

CALIBRATION_BINS = 15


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


def report(probabilities: np.ndarray, labels: np.ndarray, names: list[str]) -> Json:
    """`score`, with each class's accuracy and the confusion matrix."""
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (labels, probabilities.argmax(1)), 1)
    totals = confusion.sum(1)
    return {
        **score(probabilities, labels),
        "images": len(labels),
        "class_names": names,
        "per_class_accuracy": {names[i]: float(confusion[i, i] / totals[i]) for i in np.flatnonzero(totals)},
        "confusion": confusion.tolist(),
    }


def is_at_chance(probabilities: np.ndarray, labels: np.ndarray) -> bool:
    """Whether guessing could well have done as much. Classes weigh the same, so always naming the largest is chance."""
    totals = np.bincount(labels)
    right = np.bincount(labels, probabilities.argmax(1) == labels)
    seen = totals > 0
    chance = 1 / max(seen.sum(), 2)
    standard_error = math.sqrt(chance * (1 - chance) * np.sum(1 / totals[seen])) / seen.sum()
    # A handful of pictures can prove nothing, so getting most of them right is enough.
    return bool(np.mean(right[seen] / totals[seen]) < chance + min(2 * standard_error, (1 - chance) / 2))
