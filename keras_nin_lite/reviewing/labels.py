"""A second opinion on each label, from a head that has not seen the picture.

The head is a linear discriminant. It is fitted in one step, and a few wrong labels hardly move it.
"""

import numpy as np

FOLDS = 5
# Added to the variance in every direction, as a share of the mean.
SHRINKAGE = 0.3
MOST_FEATURES = 1024


def second_opinion(features: np.ndarray, labels: np.ndarray, groups: np.ndarray, classes: int) -> np.ndarray:
    """Each picture's class probabilities. Copies, which share a number in `groups`, cannot vouch for each other."""
    rng = np.random.default_rng(0)
    if features.shape[1] > MOST_FEATURES:
        features = features @ rng.standard_normal((features.shape[1], MOST_FEATURES), "float32")
    spread = features.std(0)
    x = (features - features.mean(0)) / (spread + 0.1 * spread.mean() + 1e-8)
    products = x.T @ x
    folds = rng.permutation(groups.max() + 1)[groups] % FOLDS
    scores = np.zeros((len(x), classes))
    for fold in np.unique(folds):
        unseen = folds == fold
        scores[unseen] = _discriminant(x, labels, products, unseen, classes)
    return _calibrated(scores, labels)


def _discriminant(
    x: np.ndarray, labels: np.ndarray, products: np.ndarray, unseen: np.ndarray, classes: int
) -> np.ndarray:
    """The scores of the `unseen` rows, by the others. A class that has no other picture gets NaN."""
    members = (labels == np.arange(classes)[:, None]) & ~unseen
    counts = members.sum(1)
    means = members.astype(x.dtype) @ x / np.maximum(counts, 1)[:, None]
    scatter = products - x[unseen].T @ x[unseen] - (means.T * counts) @ means
    covariance = scatter / max(counts.sum(), 1)
    covariance[np.diag_indices_from(covariance)] += SHRINKAGE * np.diag(covariance).mean() + 1e-3
    kernel = np.linalg.solve(covariance, means.T)
    scores = x[unseen] @ kernel - np.sum(means.T * kernel, 0) / 2
    return np.where(counts > 0, scores, np.nan)


def _calibrated(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A discriminant is far too sure, so its scores are scaled to what makes the labels likeliest."""
    rows = np.arange(len(labels))
    alone = np.isnan(scores[rows, labels])  # Nothing can speak for such a label, or against it.
    scores[alone] = np.nan
    scores[alone, labels[alone]] = 0
    scores = np.nan_to_num(scores - np.nanmax(scores, 1, keepdims=True), nan=-1e9)

    sizes = np.bincount(labels, minlength=scores.shape[1])

    def softmax(table: np.ndarray) -> np.ndarray:
        powers = np.exp(table) * sizes  # A larger class is likelier.
        return np.asarray(powers / powers.sum(1, keepdims=True))

    def likelihood(scale: float) -> float:
        some = rows[:: len(rows) // 2000 + 1]
        # The floor keeps wrong labels from making every opinion timid.
        return float(np.log(softmax(scale * scores[some])[np.arange(len(some)), labels[some]] + 0.01).mean())

    return softmax(max(np.geomspace(0.02, 1, 12), key=likelihood) * scores)
