"""Finds out from the data which augmentations would turn one class into another.

A quick classifier, ridge regression on template matches, is scored on each picture that it was not fitted to, as it
is and changed. An augmentation changes the class if that loses most of the right answers, overall or in one class, and
if fitting to the changed pictures too then spoils the answers for the plain ones. A merely unfamiliar change does not.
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
FOLDS = 5

Change = Callable[[Image.Image], Image.Image]


def harmful_augmentations(train: Split, strengths: Mapping[str, float]) -> list[str]:
    """Which of `mirror`, `rotation`, `lighting` and `zoom`, at the given strengths, would change the class."""
    changes = {name: _changes(name, strength) for name, strength in strengths.items() if strength}
    if not changes or len(train) < FOLDS:
        return []
    sample = _sample(train)
    pictures = [_as_image(image) for images, _ in sample.batches() for image in images]
    rng = np.random.default_rng(0)
    images = _arrays(pictures)
    templates = [_pick_templates(patches, rng) for patches in _patches(rng.permutation(images)[:100])]
    plain = _features(images, templates)
    labels = np.unique(sample.labels, return_inverse=True)[1]
    right = _is_right([plain], plain, labels)
    # A class that the classifier never knew shows nothing.
    subsets = [np.ones(len(labels), bool), *(labels == label for label in np.unique(labels))]
    known = [members for members in subsets if right[members].mean() >= 0.7]

    def harms(change: Change) -> bool:
        changed = _features(_arrays([change(picture) for picture in pictures]), templates)
        when_changed = _is_right([plain], changed, labels)
        if not any(_loses(right[members], when_changed[members], 0.6, SIGNIFICANCE) for members in known):
            return False
        when_augmented = _is_right([plain, changed], plain, labels)
        return any(_loses(right[members], when_augmented[members], 0.15, 0.05) for members in known)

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
    each = max(PICTURES // len(np.unique(train.labels)), FEWEST_IN_A_CLASS)
    return train.sample_of_each_class(each).subset(slice(3 * PICTURES))


def _as_image(pixels: np.ndarray) -> Image.Image:
    colour = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return Image.fromarray(np.ascontiguousarray(colour)).resize((2 * SIDE, 2 * SIDE), Image.Resampling.BILINEAR)


def _arrays(pictures: list[Image.Image]) -> np.ndarray:
    return np.array([picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR) for picture in pictures], "float32")


def _features(images: np.ndarray, templates: list[np.ndarray]) -> np.ndarray:
    """How well each template matches anywhere, and the colours of a coarse grid."""
    rows = []
    for start in range(0, len(images), 50):
        part = images[start : start + 50]
        matches = [_best_matches(x, y) for x, y in zip(_patches(part), templates, strict=True)]
        rows.append(np.concatenate([*matches, _shrunk(part, SIDE // 4).reshape(len(part), -1) / 255], 1))
    return np.concatenate(rows)


def _is_right(fitted: list[np.ndarray], judged: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each argument has a row for each picture, which is judged by a fit to the versions of the other folds."""
    # A feature that hardly varies here, such as a plain background, must not decide once it is changed.
    spread = np.maximum(fitted[0].std(0), 0.05) * np.sqrt(judged.shape[1])
    guesses = np.zeros_like(labels)
    for fold in range(FOLDS):
        held = np.arange(len(labels)) % FOLDS == fold
        x = np.concatenate([version[~held] for version in fitted]) / spread
        y = np.tile(np.eye(labels.max() + 1)[labels[~held]], (len(fitted), 1))
        centred = x - x.mean(0)
        kernel = np.linalg.solve(centred.T @ centred + 0.1 * np.eye(x.shape[1]), centred.T @ y)
        guesses[held] = ((judged[held] / spread - x.mean(0)) @ kernel + y.mean(0)).argmax(1)
    return np.asarray(guesses == labels)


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


def _loses(before: np.ndarray, after: np.ndarray, share: float, significance: float) -> bool:
    """Whether at least `share` of the right answers are lost, and not by luck, by a sign test."""
    lost = int((before & ~after).sum())
    gained = int((after & ~before).sum())
    return bool(
        lost - gained >= share * before.sum() and scipy.stats.binom.sf(lost - 1, lost + gained, 0.5) < significance
    )
