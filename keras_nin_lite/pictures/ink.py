"""Finds a written character on a page, and cuts it out as MNIST's digits were.

`locate` takes its array library as an argument, so that a served graph runs this very code.
"""

from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

Array: TypeAlias = Any  # NumPy's or TensorFlow's.

# The page is searched at this size, whatever its proportions.
SIDE = 256
DECODED_SIDE = 750
# What is wider than this in both directions is a shadow or a table, not a stroke.
WIDEST_STROKE = 64
# Ink differs from the paper by at least this many grey levels.
FAINTEST = 6
# MNIST's digits fit a box of 20 pixels in a picture of 28.
MARGIN = 28 / 20


class Ink(NamedTuple):
    """A square's centre and side in the picture's pixels, and the grey of its paper. They count only if `found`."""

    found: Array
    row: Array
    column: Array
    side: Array
    paper: Array


def cut_out(picture: Image.Image) -> tuple[Image.Image, tuple[int, int, int, int]] | None:
    """The square round the character, with blank paper where it leaves the picture, and its box. `None` if blank."""
    grey = picture.convert("L")
    page = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR), "float32")
    ink = locate(np, page, picture.height, picture.width)
    if not ink.found:
        return None
    side = max(round(ink.side), 1)
    left = round(ink.column - side / 2)
    top = round(ink.row - side / 2)
    sheet = Image.new("L", (side, side), round(ink.paper))
    sheet.paste(grey, (-left, -top))
    return sheet, (left, top, left + side, top + side)


def locate(xp: ModuleType, page: Array, height: Array, width: Array) -> Ink:
    """Where the ink is on a float32 `page` of `SIDE` x `SIDE`, scaled from a picture of `height` x `width`."""
    contrast, paper = _against_paper(xp, page)
    # The character is where there is most ink, which a speck or a ruled line does not have.
    density = _blocks(xp, contrast**2, 8)
    near_densest = _enlarged(xp, xp.where(density >= xp.max(density), 1.0, 0.0), 8)
    darkest = xp.max(contrast * near_densest)
    strokes = xp.where(contrast > 0.45 * darkest, 1.0, 0.0)
    strokes = strokes * _joined_to(xp, strokes, near_densest)

    mass = strokes * contrast
    total = xp.maximum(xp.sum(mass), 1e-6)
    places = xp.arange(SIDE, dtype="float32") + 0.5
    rows = _extent(xp, xp.max(strokes, 1)) * height / SIDE
    columns = _extent(xp, xp.max(strokes, 0)) * width / SIDE
    # A box far larger than a long, thin picture would be nearly all padding.
    fits = xp.maximum(rows, columns) < 4 * xp.minimum(height, width)
    return Ink(
        found=(darkest >= FAINTEST) & fits,
        row=xp.sum(xp.sum(mass, 1) * places) / total * height / SIDE,
        column=xp.sum(xp.sum(mass, 0) * places) / total * width / SIDE,
        side=MARGIN * xp.maximum(rows, columns),
        paper=xp.sum(mass * paper) / total,
    )


def _against_paper(xp: ModuleType, page: Array) -> tuple[Array, Array]:
    """How far each pixel is from the paper on the ink's side, and the paper: the page with its strokes closed over."""
    light_paper = _closed(xp, page)
    dark_paper = -_closed(xp, -page)
    # Closing the wrong way fills the gaps between the strokes, and so leaves the less even paper.
    ink_is_dark = _unevenness(xp, light_paper) <= _unevenness(xp, dark_paper)
    darker = xp.max(light_paper - page)
    lighter = xp.max(page - dark_paper)
    ink_is_dark = (darker > 2 * lighter) | (ink_is_dark & (2 * darker > lighter))
    paper = xp.where(ink_is_dark, light_paper, dark_paper)
    return xp.abs(page - paper), paper


def _unevenness(xp: ModuleType, paper: Array) -> Array:
    return xp.sum(xp.abs(paper[1:] - paper[:-1])) + xp.sum(xp.abs(paper[:, 1:] - paper[:, :-1]))


def _closed(xp: ModuleType, page: Array) -> Array:
    """Fills every dark mark that is narrower than the widest stroke. The edge is repeated, so a dark margin stays."""
    nearest = xp.minimum(xp.maximum(xp.arange(-WIDEST_STROKE + 1, SIDE + WIDEST_STROKE - 1), 0), SIDE - 1)
    padded = xp.take(xp.take(page, nearest, 0), nearest, 1)
    return -_window_max(xp, -_window_max(xp, padded, WIDEST_STROKE), WIDEST_STROKE)


def _window_max(xp: ModuleType, values: Array, size: int) -> Array:
    """The largest value in every whole window. `size` is a power of two."""
    step = 1
    while step < size:
        values = xp.maximum(values[step:], values[:-step])
        values = xp.maximum(values[:, step:], values[:, :-step])
        step *= 2
    return values


def _joined_to(xp: ModuleType, strokes: Array, seed: Array) -> Array:
    """A mask of the strokes that touch `seed`, across gaps of up to half of their own extent, as in a broken 5."""
    cells = xp.where(_blocks(xp, strokes, 2) > 0, 1.0, 0.0)
    joined = cells * _blocks(xp, seed, 2)
    places = xp.arange(SIDE // 2, dtype="float32")
    distances = xp.abs(places[:, None] - places[None, :])
    for _ in range(10):
        extent = xp.maximum(xp.sum(xp.max(joined, 0)), xp.sum(xp.max(joined, 1)))
        near = xp.where(distances <= 1 + extent / 2, 1.0, 0.0)
        joined = xp.where(near @ joined @ near > 0, cells, 0.0)
    return _enlarged(xp, joined, 2)


def _extent(xp: ModuleType, marked: Array) -> Array:
    places = xp.arange(SIDE, dtype="float32") + 1
    return xp.max(marked * places) + xp.max(marked * places[::-1]) - SIDE


def _blocks(xp: ModuleType, values: Array, size: int) -> Array:
    return xp.mean(xp.reshape(values, (SIDE // size, size, SIDE // size, size)), (1, 3))


def _enlarged(xp: ModuleType, values: Array, size: int) -> Array:
    nearest = np.arange(SIDE) // size
    return xp.take(xp.take(values, nearest, 0), nearest, 1)
