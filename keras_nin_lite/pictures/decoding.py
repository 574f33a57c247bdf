"""The one reader of picture files."""

import io
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL import Image, UnidentifiedImageError

from keras_nin_lite.checks import printable
from keras_nin_lite.files import PathLike
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.tones import as_shown, check_deep_colour

SAMPLE_IMAGE = Path(__file__).with_name("cat.jpg")
# Pillow loads all its other plugins on meeting the first name that is not among its common five.
PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
MAX_PIXELS = 120_000_000
# Decoding and scaling also cost memory for each row and column. This is JPEG's own limit.
MAX_SIDE = 65_535
TOO_LARGE = f"it has more than {MAX_PIXELS:,} pixels, or more than {MAX_SIDE:,} on a side"
HEIC_HEADER = 65_536

ORIENTATION_TAG = 0x0112
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadablePicture(ValueError):
    """A file that is not a whole picture in a supported format. The message names the file and the cause.

    Example:
        >>> issubclass(keras_nin_lite.UnreadablePicture, ValueError)
        True
    """


@dataclass(frozen=True)
class Encoded:
    """A picture file's content, and its name if it came with one."""

    content: bytes = field(repr=False)
    name: str | None = None

    def __str__(self) -> str:
        return self.name or f"a picture of {len(self.content):,} bytes"


File: TypeAlias = PathLike | Encoded


def open_file(file: File) -> BinaryIO:
    return io.BytesIO(file.content) if isinstance(file, Encoded) else open(file, "rb")


def read_picture(path: File, frame: Frame) -> np.ndarray:
    """The picture in a file, upright and in its frame, as uint8 shaped (height, width, channels)."""
    return frame.fit(open_picture(path, frame))


def open_picture(path: File, frame: Frame) -> Image.Image:
    """A file's picture as a viewer shows it, in mode L or RGB. A JPEG may come smaller, if `frame` loses nothing."""
    try:
        with open_file(path) as file:
            image = _identify(file)
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise Image.DecompressionBombError
            if side := frame.decoded_side:
                image.draft(None, (side, side))
            return upright(image, frame)
    except Image.DecompressionBombError:
        cause = TOO_LARGE
    except Exception as error:  # Each decoder has errors of its own, and one file must not end a whole command.
        cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
    raise UnreadablePicture(printable(f"Cannot read {path}: {cause.strip()}"))


def _identify(file: BinaryIO) -> Image.Image:
    """Reads only the header."""
    try:
        return Image.open(file, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        start = file.read(8)
        file.seek(0)
    if start[4:] == b"ftyp":
        return _open_heic(file)
    if start.startswith((b"II*\0", b"MM\0*")):
        raise ValueError("it is damaged, or a kind of TIFF that is not read, such as colour in floats or camera raw")
    raise ValueError(f"it is empty, damaged, or none of {', '.join(PILLOW_FORMATS)}, HEIC")


def _open_heic(file: BinaryIO) -> Image.Image:
    import pi_heif  # Used directly, because registering it would change the caller's Pillow.

    # pi-heif 1.4 crashes the process on an item whose type is not text.
    header = file.read(HEIC_HEADER)
    for item in re.finditer(rb"(....)infe(?:\x02.{7}|\x03.{9})", header, re.DOTALL):
        if not header[item.end() : item.start() + int.from_bytes(item[1])].isascii():
            raise ValueError("it is damaged")
    file.seek(0)
    return pi_heif.HeifImageFile(file)


def upright(image: Image.Image, frame: Frame) -> Image.Image:
    """An open image as a viewer shows it, in mode L or RGB."""
    check_deep_colour(image)
    image.load()  # Loading a TIFF turns it, and clears its tag.
    turn = UPRIGHT.get(_orientation(image))
    shown = as_shown(image, frame.to_srgb)
    return shown if turn is None else shown.transpose(turn)


def _orientation(image: Image.Image) -> int:
    """`ImageOps.exif_transpose` also writes every other field back, and fails on one of the wrong type."""
    try:
        return int(image.getexif().get(ORIENTATION_TAG, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):  # Viewers show the picture as it is stored.
        return 1
