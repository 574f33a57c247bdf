"""From stored values to the 8-bit sRGB that a viewer shows: bit depth, transparency and colour profiles."""

import functools
import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

BITS_PER_SAMPLE = 258
PHOTOMETRIC = 262
MAX_SAMPLE_VALUE = 281
# A 16-bit picture whose brightest value is below this may be a 14-bit one.
SURELY_16_BIT = 2**14
AMBIGUOUS = "which could be a dark picture or one of fewer bits. Scale it to 0-255 or 0-65535"


def as_shown(image: Image.Image, to_srgb: bool) -> Image.Image:
    """A loaded image in mode L or RGB."""
    profile = image.info.get("icc_profile") if to_srgb else None
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _from_deep_grey(image)
    elif image.has_transparency_data:
        # Viewers show white behind a picture, and the colours under its clear parts are arbitrary.
        opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = opaque.convert("L" if image.mode in ("L", "LA") else "RGB")
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image.convert("RGB") if image.mode == "CMYK" else image


@functools.lru_cache(16)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """`None` for a profile that is sRGB already, and for a damaged or unsuitable one, which viewers ignore too."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    swatches = Image.frombytes(mode, (1024, 1), np.random.default_rng(0).bytes(1024 * len(mode)))
    change = np.asarray(transform.apply(swatches), int) - np.asarray(swatches.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None


def _from_deep_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips these to white."""
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    grey = to_8_bit(values, _declared_white(image) or white_of(values))
    if tags.get(PHOTOMETRIC) == 0:  # White is zero. Pillow follows that only up to 8 bits.
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _declared_white(image: Image.Image) -> int | None:
    if image.format == "PPM" and image.mode != "F":
        return 65535  # Pillow has scaled the values by the file's own maximum.
    tags = getattr(image, "tag_v2", {})
    if tags.get(BITS_PER_SAMPLE) == (12,):
        return 4095
    [most, *_] = tags.get(MAX_SAMPLE_VALUE) or [0]
    # Some programs write the picture's own brightest value there.
    return most if most in (1023, 4095, 16383, 65535) else None


def white_of(values: np.ndarray) -> int:
    """The value that stands for white among values that do not say. Cameras put 12 bits in 16 without a word."""
    least = float(values.min())
    most = float(values.max())
    span = f"its values run from {least:.6g} to {most:.6g}"
    is_float = values.dtype.kind == "f"
    if is_float and least >= -0.1 and most <= 1.1:  # Resampling overshoots a little.
        return 1
    if not (least >= (-0.15 * most if is_float else 0) and most <= 65535):
        raise ValueError(f"{span}, so black and white are unknown. Scale it to 0-255")
    if most <= (320 if is_float else 255):
        if is_float and most < 16 and (values % 1).any():
            raise ValueError(f"{span}, which could be out of 1 or out of 255. Scale it to one of those")
        return 255
    widened_from_8_bits = not (values % 257).any() or not (values % 256).any()
    if most >= SURELY_16_BIT or widened_from_8_bits:
        return 65535
    if 1024 <= most < 4096:
        return 4095
    raise ValueError(f"{span}, {AMBIGUOUS}")


def to_8_bit(values: np.ndarray, white: int) -> np.ndarray:
    scaled = np.multiply(values, 255 / white, dtype="float32")
    return np.rint(scaled.clip(0, 255, scaled), scaled).astype("uint8")


def check_deep_colour(image: Image.Image) -> None:
    """Pillow keeps only the high byte of 16-bit colour, which leaves next to nothing of 12 bits stored in 16."""
    layouts = [str(tile.args) for tile in getattr(image, "tile", ())]
    if image.mode in ("RGB", "RGBA") and any(";16" in layout and "BGR" not in layout for layout in layouts):
        most = int(np.asarray(image)[..., :3].max())
        if 0 < most < SURELY_16_BIT // 256:
            raise ValueError(f"its 16-bit colours stay below {256 * (most + 1)}, {AMBIGUOUS}")
