"""Pictures that come as arrays. Each gives what its file would, or a message."""

import numpy as np
from PIL import Image

from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.tones import as_shown, to_8_bit, white_of

MOST_CHANNELS = 4


def pictures_in(array: np.ndarray, frame: Frame) -> np.ndarray:
    """One picture or a batch, as (pictures, height, width, channels)."""
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "buif":
        raise ValueError(f"An array must be one picture or a batch of them. Received: {array.dtype} of {array.shape}")
    batch = array
    if array.ndim == 2:
        batch = array[None, ..., None]
    elif array.ndim == 3 and array.shape[-1] <= MOST_CHANNELS:
        batch = array[None]
    elif array.ndim == 3:
        batch = array[..., None]
        made_for_the_model = frame.channels == 1 and array.shape[1:] == frame.size
        if len(array) in (3, 4) and not made_for_the_model:
            raise ValueError(
                f"An array of shape {array.shape} could be one picture with its channels first, or {len(array)} grey "
                "ones. Pass `np.moveaxis(array, 0, -1)` for the first, or `array[..., None]` for the second."
            )
    if batch.shape[-1] > max(MOST_CHANNELS, frame.channels) or 0 in batch.shape[1:]:
        raise ValueError(f"A picture is shaped (height, width, channels), channels last. Received: shape={array.shape}")
    return batch


def fit_array(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    """Bring one picture of (height, width, channels) into a frame. 0-255 pixels that fit are returned as they are."""
    white = white_in(pixels)
    if white != 255:
        pixels = to_8_bit(pixels, white)
    if pixels.shape == (*(frame.size or pixels.shape[:2]), frame.channels):
        return pixels
    if frame.channels not in (1, 3):
        raise ValueError(f"The model takes {frame.size} with {frame.channels} channels. Received: shape={pixels.shape}")
    if pixels.dtype != np.uint8:
        pixels = to_8_bit(pixels, 255)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return frame.fit(as_shown(image, to_srgb=False))


def white_in(pixels: np.ndarray) -> int:
    if pixels.dtype == np.uint8:
        return 255
    if pixels.dtype == bool:
        return 1
    try:
        white = white_of(pixels)
    except ValueError as error:
        raise ValueError(f"Pixels must be 0-255, and this array's are not: {error}.") from None
    if white == 1 and pixels.any():
        raise ValueError("Pixels must be 0-255, and these are 0-1. Multiply them by 255.")
    return white
