"""Finds out from the data which augmentations would turn one class into another.

A quick classifier, ridge regression on template matches, is scored on each picture that it was not fitted to, as it
is and changed. An augmentation changes the class if that loses most of the right answers, overall or in one class.
"""

from collections.abc import Callable, Mapping

import numpy as np
import scipy.stats
from PIL import Image

from keras_nin_lite.data.dataset import Split

SIDE = 32
TEMPLATE = 7
TEMPLATES = 160
PICTURES = 1000
FEWEST_IN_A_CLASS = 12
# The chance that a harmless augmentation loses as many answers by luck.
SIGNIFICANCE = 0.002

Change = Callable[[Image.Image], Image.Image]


def harmful_augmentations(train: Split, strengths: Mapping[str, float]) -> list[str]:
    """Which of `mirror`, `rotation`, `lighting` and `zoom`, at the given strengths, would change the class."""
    changes = {name: _changes(name, strength) for name, strength in strengths.items() if strength}
    if not changes:
        return []
    sample = _sample(train)
    pictures = [_as_image(image) for images, _ in sample.batches() for image in images]
    probe = _Probe(_arrays(pictures), sample.labels)
    right = probe.is_right(_arrays(pictures))

    def harms(change: Change) -> bool:
        return _loses_most(right, probe.is_right(_arrays([change(picture) for picture in pictures])), sample.labels)

    return [name for name, extremes in changes.items() if any(map(harms, extremes))]


def _changes(name: str, strength: float) -> list[Change]:
    """The extremes of what an augmentation does."""
    if name == "mirror":
        return [lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
    if name == "rotation":
        return [lambda picture: _turned(picture, strength), lambda picture: _turned(picture, -strength)]
    if name == "lighting":
        return [lambda picture: _lit(picture, 1 + strength), lambda picture: _lit(picture, 1 - strength)]
    return [lambda picture: _enlarged(picture, strength)]


def _turned(picture: Image.Image, degrees: float) -> Image.Image:
    """Mirrored at its edges, as in training."""
    margin = SIDE // 2
    padded = Image.fromarray(np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "symmetric"))
    turned = padded.rotate(degrees, Image.Resampling.BICUBIC)
    return turned.crop((margin, margin, margin + picture.width, margin + picture.height))


def _lit(picture: Image.Image, factor: float) -> Image.Image:
    return picture.point(lambda value: min(round(value * factor), 255))


def _enlarged(picture: Image.Image, zoom: float) -> Image.Image:
    """By as much as most crops are."""
    margin = round(picture.width * zoom / 3)
    return picture.crop((margin, margin, picture.width - margin, picture.height - margin))


def _sample(train: Split) -> Split:
    shuffled = train.sample(len(train))
    classes = np.unique(shuffled.labels)
    each = max(PICTURES // len(classes), FEWEST_IN_A_CLASS)
    chosen = [np.flatnonzero(shuffled.labels == label)[:each] for label in classes]
    return shuffled.subset(np.concatenate(chosen)[: 3 * PICTURES])


def _as_image(pixels: np.ndarray) -> Image.Image:
    colour = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return Image.fromarray(np.ascontiguousarray(colour)).resize((2 * SIDE, 2 * SIDE), Image.Resampling.BILINEAR)


def _arrays(pictures: list[Image.Image]) -> np.ndarray:
    return np.array([picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR) for picture in pictures], "float32")


class _Probe:
    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.labels = np.unique(labels, return_inverse=True)[1]
        rng = np.random.default_rng(0)
        self.templates = [_pick_templates(patches, rng) for patches in _patches(rng.permutation(images)[:100])]
        features = self._features(images)
        self.mean = features.mean(0)
        # A feature that hardly varies here, such as a plain background, must not decide once it is changed.
        self.spread = np.maximum(features.std(0), 0.05) * np.sqrt(features.shape[1])
        self.rows = (features - self.mean) / self.spread
        self.inverse = np.linalg.inv(self.rows @ self.rows.T + 1 + 0.1 * np.eye(len(labels)))
        self.dual = self.inverse @ np.eye(self.labels.max() + 1)[self.labels]

    def _features(self, images: np.ndarray) -> np.ndarray:
        """How well each template matches anywhere, and the colours of a coarse grid."""
        rows = []
        for start in range(0, len(images), 50):
            part = images[start : start + 50]
            matches = [_best_matches(x, y) for x, y in zip(_patches(part), self.templates, strict=True)]
            rows.append(np.concatenate([*matches, _shrunk(part, SIDE // 4).reshape(len(part), -1) / 255], 1))
        return np.concatenate(rows)

    def is_right(self, images: np.ndarray) -> np.ndarray:
        """For changed versions of the fitted pictures, in order. Each is judged by the fit to all the others."""
        similarity = (self._features(images) - self.mean) / self.spread @ self.rows.T + 1
        own_share = np.einsum("ij,ji->i", similarity, self.inverse) / np.diag(self.inverse)
        return np.asarray((similarity @ self.dual - own_share[:, None] * self.dual).argmax(1) == self.labels)


def _best_matches(patches: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """One product for all the images, since BLAS wakes its threads for each."""
    matches = patches.reshape(-1, TEMPLATE**2) @ templates.T
    return np.asarray(np.abs(matches, matches).reshape(len(patches), -1, TEMPLATES).max(1))


def _shrunk(images: np.ndarray, factor: int) -> np.ndarray:
    side = SIDE // factor
    return np.asarray(images.reshape(len(images), side, factor, side, factor, -1).mean((2, 4)))


def _patches(images: np.ndarray) -> list[np.ndarray]:
    """At two scales, each grey patch without its mean, and at a length that grows with its contrast to nearly 1."""
    scales = []
    for factor in (1, 2):
        greys = _shrunk(images.mean(-1, keepdims=True), factor)[..., 0]
        windows = np.lib.stride_tricks.sliding_window_view(greys, (TEMPLATE, TEMPLATE), (1, 2))
        patches = windows.reshape(len(images), -1, TEMPLATE**2)
        patches = patches - patches.mean(-1, keepdims=True)
        scales.append(patches / np.sqrt((patches**2).sum(-1, keepdims=True) + (10 * TEMPLATE) ** 2))
    return scales


def _pick_templates(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = patches.reshape(-1, TEMPLATE**2)
    contrast = (rows.astype("float64") ** 2).sum(1) ** 4 + 1e-12
    return np.asarray(rows[rng.choice(len(rows), TEMPLATES, p=contrast / contrast.sum())])


def _loses_most(before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
    classes = np.unique(labels)
    for members in (np.ones(len(labels), bool), *(labels == label for label in classes)):
        lost = int((before & ~after)[members].sum())
        gained = int((after & ~before)[members].sum())
        # A class that the probe never knew shows nothing.
        known = before[members].mean() >= 0.7
        most_are_lost = lost - gained >= 0.6 * before[members].sum()
        if known and most_are_lost and scipy.stats.binom.sf(lost - 1, lost + gained, 0.5) < SIGNIFICANCE:
            return True
    return False
