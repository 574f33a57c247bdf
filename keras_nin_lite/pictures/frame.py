"""The size and colours that a model takes, and how a picture is brought to them."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from PIL import Image

from keras_nin_lite.pictures import ink

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Frame:
    """What a picture is brought to.

    Args:
        size: (height, width), or `None` to keep the picture's own.
        channels: 1 or 3.
        crop: keep this share of the largest central box of the frame's proportions, not the whole picture.
        centre_ink: keep the box round a written character, as MNIST's were cut.
        to_srgb: follow a file's colour profile.
    """

    size: tuple[int, int] | None = None
    channels: int = 3
    crop: float | None = None
    centre_ink: bool = False
    to_srgb: bool = True

    @property
    def shape(self) -> tuple[int, int, int]:
        assert self.size
        return (*self.size, self.channels)

    @property
    def decoded_side(self) -> int | None:
        """The least side that a large JPEG may be decoded at. That averages blocks, which this margin hides."""
        if not self.size:
            return None
        if self.centre_ink:
            return ink.DECODED_SIDE
        return max(3 * round(max(self.size) / (self.crop or 1)), 256)

    def widened(self, crop: float) -> "Frame":
        """The larger frame that random crops and ten-crop cut from, of which this one's size is the share `crop`."""
        height, width, _ = self.shape
        return dataclasses.replace(self, size=(round(height / crop), round(width / crop)), crop=self.crop and 1.0)

    def fit(self, picture: Image.Image) -> np.ndarray:
        """An L or RGB picture as uint8 (height, width, channels). Pillow's bilinear filter is antialiased."""
        if self.size:
            picture, box, _ = self.view(picture)
            picture = picture.resize(self.size[::-1], Image.Resampling.BILINEAR, box)
        mode = "L" if self.channels == 1 else "RGB"
        return np.atleast_3d(np.array(picture if picture.mode == mode else picture.convert(mode)))

    def view(self, picture: Image.Image) -> tuple[Image.Image, Box, Box]:
        """What the model sees, as an image and a (left, top, right, bottom) in it, and that box in `picture`."""
        whole = (0, 0, picture.width, picture.height)
        if not self.size:
            return picture, whole, whole
        if self.centre_ink and picture.size != self.size[::-1] and (found := ink.cut_out(picture)):
            sheet, box = found
            return sheet, (0, 0, sheet.width, sheet.height), box
        if not self.crop:
            return picture, whole, whole
        scale = self.crop * min(picture.height / self.size[0], picture.width / self.size[1])
        top = max(picture.height - scale * self.size[0], 0) / 2
        left = max(picture.width - scale * self.size[1], 0) / 2
        central = (left, top, picture.width - left, picture.height - top)
        return picture, central, central


def ten_crop_corners(spare_rows: int, spare_columns: int) -> list[tuple[int, int]]:
    """The (top, left) of the four corner crops and of the central one."""
    centre = (spare_rows // 2, spare_columns // 2)
    return [(0, 0), (0, spare_columns), (spare_rows, 0), (spare_rows, spare_columns), centre]
