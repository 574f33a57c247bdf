"""Pictures of class maps."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_nin_lite.captions import Captions

TOP_SHARE = 0.1
TILE = 128
CAPTION = 22


def _heat(class_map: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map at a picture's (width, height), from 0 at its median and below to 1 at its peak."""
    heat = np.asarray(Image.fromarray(class_map.astype("float32")).resize(size, Image.Resampling.BICUBIC))
    heat = np.maximum(heat - np.median(heat), 0)
    return heat / max(heat.max(), 1e-6)


def evidence_box(class_map: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The (left, top, right, bottom) of the region round the peak that has at least half of its height."""
    import scipy.ndimage

    heat = _heat(class_map, size)
    regions, _ = scipy.ndimage.label(heat >= heat.max() / 2)
    rows, columns = scipy.ndimage.find_objects(regions)[regions.flat[heat.argmax()] - 1]
    return columns.start, rows.start, columns.stop, rows.stop


def heated(picture: Image.Image, class_map: np.ndarray) -> Image.Image:
    import matplotlib

    colours = matplotlib.colormaps["inferno"](_heat(class_map, picture.size), bytes=True)[..., :3]
    return Image.blend(picture, Image.fromarray(colours), 0.5)


def overlay(picture: Image.Image, class_map: np.ndarray, caption: str, font_file: Path) -> Image.Image:
    result = heated(picture, class_map)
    draw = ImageDraw.Draw(result)
    font = ImageFont.truetype(font_file, 20)
    left, top, right, bottom = evidence_box(class_map, picture.size)
    draw.rectangle((left, top, right - 1, bottom - 1), outline="white", width=3)
    left = max(0, min(left, picture.width - round(font.getlength(caption)) - 10))
    top = max(top - 28, 0)
    draw.rectangle((left, top, left + font.getlength(caption) + 10, top + 28), fill="white")
    draw.text((left + 5, top + 2), caption, fill="black", font=font)
    return result


def every_class(picture: Image.Image, maps: np.ndarray, captions: Captions, marked: int) -> Image.Image:
    """The paper's last figure: the picture, then each class's map, with only the top 10% of all activations kept."""
    floor = np.quantile(maps, 1 - TOP_SHARE)
    levels = (255 * np.clip((maps - floor) / max(maps.max() - floor, 1e-6), 0, 1) ** 0.5).astype("uint8")
    tiles = [picture.resize((TILE, TILE))]
    tiles += [
        Image.fromarray(level).resize((TILE, TILE), Image.Resampling.NEAREST) for level in levels.transpose(2, 0, 1)
    ]
    columns = min(len(tiles), 11)
    step = TILE + 6
    sheet = Image.new("RGB", (columns * step, math.ceil(len(tiles) / columns) * (step + CAPTION)), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.truetype(captions.font, 14)
    for index, (tile, name) in enumerate(zip(tiles, ["", *captions.texts], strict=True)):
        x = index % columns * step + 3
        y = index // columns * (step + CAPTION) + 3
        sheet.paste(tile, (x, y))
        draw.text((x, y + TILE + 3), name[:16], fill="red" if index == marked + 1 else "black", font=font)
    return sheet
