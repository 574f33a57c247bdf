"""Finds copies of a picture among many, also after resizing or saving again.

A k-d tree over coarse thumbnails proposes a few neighbours for each picture, and finer thumbnails decide.
"""

import functools
import hashlib
from collections.abc import Iterable

import numpy as np
from PIL import Image

from keras_nin_lite.data.stores import Catalogue
from keras_nin_lite.pictures.decoding import open_file

FINE = 16
COARSE = 4
DIMENSIONS = 8
NEIGHBOURS = 6
# Copies differ by at most this many grey levels in their coarse colours, as a root mean square.
COLOUR_TOLERANCE = 4.0
# Their fine detail differs by at most this share of its strength, or by the noise that saving adds.
DETAIL_TOLERANCE = 0.25
DETAIL_NOISE = 0.75


def thumbnails(batches: Iterable[np.ndarray]) -> np.ndarray:
    """A row of uint8 for each image: its coarse colours, then its fine greys."""
    rows = []
    for images in batches:
        planes = np.moveaxis(images, -1, 1).astype("float32")
        fine = _scaling(images.shape[1], FINE) @ planes @ _scaling(images.shape[2], FINE).T
        coarse = fine.reshape(len(fine), -1, COARSE, FINE // COARSE, COARSE, FINE // COARSE).mean((3, 5))
        parts = [coarse.reshape(len(fine), -1), fine.mean(1).reshape(len(fine), -1)]
        rows.append(np.rint(np.concatenate(parts, 1)).astype("uint8"))
    return np.concatenate(rows)


@functools.lru_cache(8)
def _scaling(side: int, new_side: int) -> np.ndarray:
    """The matrix that scales one axis, with antialiasing."""
    identity = Image.fromarray(np.eye(side, dtype="float32"))
    return np.asarray(identity.resize((side, new_side), Image.Resampling.BILINEAR))


def copy_groups(rows: np.ndarray) -> np.ndarray:
    """A number for each row of `thumbnails`, which it shares with its copies alone."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
    # More copies than `NEIGHBOURS` can fall into several groups, so one picture of each is compared again.
    for _ in range(4):
        merged = _linked(rows[firsts])
        _, kept = np.unique(merged, return_index=True)
        if len(kept) == len(firsts):
            break
        groups = merged[groups]
        firsts = firsts[kept]
    return groups


def _linked(rows: np.ndarray) -> np.ndarray:
    import scipy.sparse  # Slow to import, and prediction does not need it.
    import scipy.spatial

    points = rows[:, : -(FINE**2)].reshape(len(rows), -1, COARSE**2).mean(1, dtype="float32")
    # A tree is quick only in few dimensions, so it gets the points' leading principal components.
    points = points @ np.linalg.eigh(np.cov(points.T, ddof=0))[1][:, -DIMENSIONS:]
    # A copy is far nearer than any other picture, so a rough search finds it, and stays quick in crowded data.
    _, neighbours = scipy.spatial.KDTree(points).query(
        points, NEIGHBOURS + 1, eps=2, distance_upper_bound=COLOUR_TOLERANCE * COARSE
    )
    first, column = np.nonzero((neighbours < len(rows)) & (neighbours != np.arange(len(rows))[:, None]))
    second = neighbours[first, column]
    same = np.zeros(len(first), bool)
    for start in range(0, len(first), 2000):
        part = slice(start, start + 2000)
        same[part] = _are_copies(rows[first[part]], rows[second[part]])
    links = scipy.sparse.coo_array((same[same], (first[same], second[same])), (len(rows), len(rows)))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def _are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    difference = first.astype("float32") - second
    same_colours = np.sqrt(np.mean(difference[:, : -(FINE**2)] ** 2, 1)) <= COLOUR_TOLERANCE
    strength = np.maximum(_detail(first), _detail(second))
    return same_colours & (_detail(difference) <= np.maximum(DETAIL_TOLERANCE * strength, DETAIL_NOISE))


def _detail(rows: np.ndarray) -> np.ndarray:
    """The root mean square step between neighbouring fine greys. Shared lighting or background adds little to it."""
    greys = rows[:, -(FINE**2) :].astype("float32").reshape(-1, FINE, FINE)
    return np.asarray(np.sqrt(sum(np.mean(np.diff(greys, axis=axis) ** 2, (1, 2)) for axis in (1, 2)) / 2))


def originals_of(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each of `rows`, the position in `among` of a picture that it is a copy of, or -1."""
    groups = copy_groups(np.concatenate([among, rows]))
    positions = np.full(groups.max() + 1, -1)
    positions[groups[: len(among)]] = np.arange(len(among))
    return positions[groups[len(among) :]]


def without_same_files(catalogue: Catalogue, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The `rows` whose files have other bytes than all of `among`. Only files of the same size and class are read."""

    def digest(row: int) -> bytes:
        with open_file(catalogue.file(row)) as file:
            return hashlib.sha256(file.read()).digest()

    kinds = catalogue.sizes.astype("int64") * (catalogue.labels.max() + 1) + catalogue.labels
    known = set(map(digest, among[np.isin(kinds[among], kinds[rows])].tolist()))
    may_match = np.isin(kinds[rows], kinds[among]).tolist()
    return rows[[not (may and digest(row) in known) for row, may in zip(rows.tolist(), may_match, strict=True)]]
