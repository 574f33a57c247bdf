"""The one picture loader."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from keras_nin.common import PathLike

SAMPLE_IMAGE = Path(__file__).with_name("cat.jpg")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
MAX_PIXELS = 120_000_000


class UnreadablePicture(ValueError):
    """A file that is not a whole picture in a supported format."""


@dataclass(frozen=True)
class Frame:
    """What a picture is brought to. `size` is (height, width), or `None` to keep the picture's own.

    With `crop`, that share of the largest central box of the frame's proportions is kept. Otherwise all of it is.
    """

    size: tuple[int, int] | None = None
    channels: int = 3
    crop: float | None = None

    @property
    def needed(self) -> int | None:
        """The side of the smallest picture that has all the detail that the frame can hold."""
        return round(max(self.size) / (self.crop or 1)) if self.size else None

    def box(self, height: int, width: int) -> tuple[float, float, float, float]:
        """The (left, top, right, bottom) of the part of a picture that is kept."""
        if not self.crop or not self.size:
            return 0, 0, width, height
        scale = self.crop * min(height / self.size[0], width / self.size[1])
        top, left = (max(side - scale * own, 0) / 2 for side, own in zip((height, width), self.size, strict=True))
        return left, top, width - left, height - top

    def widened(self, crop: float) -> "Frame":
        """The larger frame that random crops and ten-crop cut from, of which this one's size is the share `crop`."""
        assert self.size
        height, width = (round(side / crop) for side in self.size)
        return Frame((height, width), self.channels, self.crop and 1.0)


def read_image(path: PathLike, frame: Frame) -> np.ndarray:
    """The picture in a file, upright and in its frame, as uint8 shaped (height, width, channels)."""
    return fit(open_image(path, frame.needed), frame)


def open_image(path: PathLike, needed: int | None = None) -> Image.Image:
    """A file's picture, upright, in mode L or RGB. A JPEG may come smaller, but well above `needed` pixels a side."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if needed:
                # Decoding at reduced size averages blocks. With this margin, that hardly shows.
                image.draft(None, (max(3 * needed, 256),) * 2)
            ImageOps.exif_transpose(image, in_place=True)
            return _opaque_8_bit(image)
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PIXELS:,} pixels"
    except UnidentifiedImageError:
        cause = f"it is empty, damaged, or none of {', '.join(FORMATS)}"
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # Pillow's decoders raise all four.
        cause = getattr(error, "strerror", None) or str(error)
    raise UnreadablePicture(f"Cannot read {os.fspath(path)}: {cause}")


def upright_array(image: Image.Image) -> np.ndarray:
    return np.asarray(_opaque_8_bit(ImageOps.exif_transpose(image) or image))


def _opaque_8_bit(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        # Pillow's own conversion clips these to white.
        values = np.asarray(image)
        white = 1 if image.mode == "F" and values.max() <= 1 else 255
        white = 65535 if image.mode.startswith("I;16") or values.max() > 255 else white
        grey = np.rint(np.clip(values * (255 / white), 0, 255)).astype("uint8")
        grey[values == image.info.get("transparency")] = 255
        return Image.fromarray(grey)
    if image.has_transparency_data:
        # Viewers show white behind a picture, and the colours under its clear parts are arbitrary.
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def fit(image: Image.Image, frame: Frame) -> np.ndarray:
    """Bring an L or RGB picture into a frame. Pillow's bilinear filter is antialiased."""
    if frame.size:
        image = image.resize(frame.size[::-1], Image.Resampling.BILINEAR, frame.box(image.height, image.width))
    return np.atleast_3d(np.array(image.convert("L" if frame.channels == 1 else "RGB")))


def fit_array(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    """Bring one array of 0-255 pixels into a frame. One that already fits is returned as it is."""
    pixels = np.atleast_3d(pixels)
    if pixels.ndim != 3 or pixels.shape[-1] > 4:
        raise ValueError(f"A picture is shaped (height, width, up to 4 channels). Received: shape={pixels.shape}")
    if pixels.dtype.kind == "f" and 0 < pixels.max() <= 1 and (pixels % 1).any():
        raise ValueError("Pixels must be 0-255, and these are 0-1. Multiply them by 255.")
    if pixels.shape == (*(frame.size or pixels.shape[:2]), frame.channels):
        return pixels
    rounded = np.clip(np.rint(pixels), 0, 255).astype("uint8")
    return fit(_opaque_8_bit(Image.fromarray(rounded[..., 0] if pixels.shape[-1] == 1 else rounded)), frame)


def read_images(paths: Iterable[PathLike], frame: Frame) -> Iterator[np.ndarray | UnreadablePicture]:
    """Each file's picture or its error, in order, decoded in parallel with a bounded number held in memory."""

    def attempt(path: PathLike) -> np.ndarray | UnreadablePicture:
        try:
            return read_image(path, frame)
        except UnreadablePicture as error:
            return error

    remaining = iter(paths)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        while chunk := list(islice(remaining, 64)):
            yield from pool.map(attempt, chunk) if len(chunk) > 1 else map(attempt, chunk)
