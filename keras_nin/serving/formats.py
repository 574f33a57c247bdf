"""For each format that TensorFlow decodes: what its header says, and its pixels. All of it runs in the graph."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving.binary import Binary
from keras_nin_lite.pictures.tones import SURELY_16_BIT

# Inflated, this is at most 64 MB.
MOST_COMPRESSED_PROFILE = 65_536
JPEG_FRAME_MARKERS = [0xC0, 0xC1, 0xC2, 0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF]
JPEG_SCAN_MARKER = 0xDA


class Header(NamedTuple):
    """`declined` is why the picture cannot be decoded rightly, if so. `decode` gives uint8 of 1 to 4 channels."""

    height: Tensor
    width: Tensor
    decode: Callable[[], Tensor]
    declined: Tensor = ""
    exif: Tensor = ""
    xmp: Tensor = ""
    profile: Callable[[], Tensor] = lambda: tf.constant("")


def jpeg(data: Binary, least_side: int) -> Header:
    def following(at: Tensor) -> Tensor:
        lead, marker, high, low = tf.unstack(data.values(at, 4))
        is_padding = (lead != 0xFF) | (marker == 0xFF) | (marker <= 1) | ((marker >= 0xD0) & (marker <= 0xD9))
        after = tf.where(marker == JPEG_SCAN_MARKER, data.end, at + 2 + 256 * high + low)
        return tf.where(is_padding, at + 1, after)

    segments = data.chain(2, following)

    def payload(signature: bytes, marker: bytes) -> Tensor:
        at = data.first(segments, data.has(segments, marker) & data.has(segments + 4, signature))
        return data.part(at + 4 + len(signature), data.number(at + 2, 2) - 2 - len(signature))

    is_frame = tf.reduce_any(data.number(segments, 2)[:, None] - 0xFF00 == JPEG_FRAME_MARKERS, 1)
    frame = data.first(segments, is_frame)
    height = data.number(frame + 5, 2)
    width = data.number(frame + 7, 2)

    def decode() -> Tensor:
        """At the same reduced size as Pillow's `draft`."""
        whole = partial(tf.io.decode_jpeg, data.content, dct_method="INTEGER_ACCURATE")
        halvings = tf.reduce_sum(tf.cast(tf.minimum(height, width) // least_side >= [2, 4, 8], tf.int32))
        return tf.switch_case(halvings, [partial(whole, ratio=ratio) for ratio in (1, 2, 4, 8)])

    # The two bytes after a profile's signature number its parts.
    profile = Binary(payload(b"ICC_PROFILE\0", b"\xff\xe2"))
    is_cmyk_with_profile = (data.number(frame + 9, 1) == 4) & profile.has(2 + 16, b"CMYK")
    return Header(
        height,
        width,
        decode,
        declined=tf.where(is_cmyk_with_profile, "it is CMYK with a colour profile. Send it as sRGB", ""),
        exif=payload(b"Exif\0\0", b"\xff\xe1"),
        xmp=payload(b"http://ns.adobe.com/xap/1.0/\0", b"\xff\xe1"),
        profile=lambda: profile.part(2, profile.end),
    )


def png(data: Binary, least_side: int) -> Header:
    chunks = data.chain(8, lambda at: at + 12 + data.number(at, 4))

    def payload(kind: bytes) -> Tensor:
        at = data.first(chunks, data.has(chunks + 4, kind))
        return data.part(at + 8, data.number(at, 4))

    # Only a decoder that is asked for alpha follows a colour key.
    has_key = tf.reduce_any(data.has(chunks + 4, b"tRNS"))
    decode = partial(
        tf.cond, has_key, lambda: tf.io.decode_png(data.content, 4), lambda: tf.io.decode_png(data.content)
    )
    named_profile = Binary(payload(b"iCCP"))

    def inflate() -> Tensor:
        name_length = tf.argmin(tf.minimum(named_profile.values(0, 80), 1))
        return tf.io.decode_compressed(named_profile.part(name_length + 2, named_profile.end), "ZLIB")

    too_large = named_profile.end > MOST_COMPRESSED_PROFILE
    begins_rightly = tf.cast(data.has(12, b"IHDR"), tf.int64)
    return Header(
        data.number(20, 4) * begins_rightly,
        data.number(16, 4),
        decode,
        declined=tf.where(too_large, "its colour profile is too large. Send it as sRGB", ""),
        exif=payload(b"eXIf"),
        xmp=payload(b"iTXtXML:com.adobe.xmp"),
        profile=lambda: tf.cond(named_profile.end > 0, inflate, lambda: tf.constant("")),
    )


def is_dark_16_bit(data: Binary, pixels: Tensor) -> Tensor:
    """Whether a PNG may hold fewer bits than it says, which its high bytes cannot show."""
    is_deep = data.has(0, b"\x89PNG") & (data.number(24, 1) == 16)
    colours = tf.where(tf.shape(pixels)[-1] > 2, 3, 1)
    return tf.cond(is_deep, lambda: tf.reduce_max(pixels[..., :colours]) < SURELY_16_BIT // 256, lambda: False)


def webp(data: Binary, least_side: int) -> Header:
    def size_of(at: Tensor) -> Tensor:
        return data.number(at + 4, 4, False)

    chunks = data.chain(12, lambda at: at + 8 + (size_of(at) + 1) // 2 * 2)

    def payload(kind: bytes) -> Tensor:
        at = data.first(chunks, data.has(chunks, kind))
        return data.part(at + 8, size_of(at))

    is_extended = data.has(12, b"VP8X")
    bits = data.number(21, 4, False)
    lossless = 1 + tf.stack([bits // 2**14, bits]) % 2**14
    lossy = data.number([28, 26], 2, False) % 2**14
    extended = 1 + data.number([27, 24], 3, False)
    height, width = tf.unstack(tf.where(is_extended, extended, tf.where(data.has(12, b"VP8L"), lossless, lossy)))
    is_animated = is_extended & (data.number(20, 1) // 2 % 2 == 1)
    return Header(
        height,
        width,
        lambda: tf.io.decode_webp(data.content)[0],
        declined=tf.where(is_animated, "it is an animated WebP. Send one frame", ""),
        exif=payload(b"EXIF"),
        xmp=payload(b"XMP "),
        profile=lambda: payload(b"ICCP"),
    )


def gif(data: Binary, least_side: int) -> Header:
    def palette_size(flags: Tensor) -> Tensor:
        return flags // 128 * 3 * 2 ** (flags % 8 + 1)

    def after_blocks(start: Tensor, most: int) -> Tensor:
        """Each block of up to 255 bytes begins with its length, and an empty one ends them."""
        at = tf.while_loop(
            lambda at, length: length > 0,
            lambda at, length: (at + 1 + length, data.number(at + 1 + length, 1)),
            (start, data.number(start, 1)),
            maximum_iterations=most,
        )[0]
        return at + 1

    def following(at: Tensor) -> Tensor:
        return tf.cond(data.has(at, b"!"), lambda: after_blocks(at + 2, most=1000), lambda: data.end)

    parts = data.chain(13 + palette_size(data.number(10, 1)), following, most=100)
    frame = data.first(parts, data.has(parts, b","))
    is_clear = tf.reduce_any(data.has(parts, b"!\xf9") & (data.number(parts + 3, 1) % 2 == 1))
    screen = data.number([6, 8], 2, False)
    fills_screen = tf.reduce_all(data.number(frame + [1, 3, 5, 7], 2, False) == tf.concat([[0, 0], screen], 0))  # noqa: RUF005

    def decode() -> Tensor:
        """TensorFlow would decode every frame of an animation, so the file is cut after the first."""
        end = after_blocks(frame + 11 + palette_size(data.number(frame + 9, 1)), most=100_000)
        return tf.io.decode_gif(tf.strings.join([data.part(0, end), ";"]))[0]

    declined = tf.where(is_clear | ~fills_screen, "it is a GIF that is damaged or has clear parts. Send it as PNG", "")
    return Header(screen[1], screen[0], decode, declined)


def bmp(data: Binary, least_side: int) -> Header:
    header_size = data.number(14, 4, False)
    bits = data.number(28, 2, False)
    compression = data.number(30, 4, False)
    masks = data.number([54, 58, 62, 66], 4, False)
    has_usual_masks = (compression == 3) & (bits == 32) & tf.reduce_all(masks[:3] == [0xFF0000, 0xFF00, 0xFF])
    has_alpha = has_usual_masks & (header_size >= 56) & (masks[3] == 0xFF000000)
    is_plain = (compression == 0) & ((bits == 8) | (bits == 24) | (bits == 32))

    def decode() -> Tensor:
        """TensorFlow gives a palette's indices as greys, and takes a fourth byte of padding for alpha."""
        pixels = tf.io.decode_bmp(data.content)
        palette = tf.cast(data.values(14 + header_size + 4 * tf.range(256, dtype=tf.int64), 3)[:, ::-1], tf.uint8)
        return tf.cond(
            bits == 8,
            lambda: tf.gather(palette, tf.cast(pixels[..., 0], tf.int32)),
            lambda: pixels[..., : tf.where(has_alpha, 4, 3)],
        )

    is_known = (header_size >= 40) & (is_plain | has_usual_masks)
    declined = tf.where(is_known, "", "it is a BMP that is compressed, or not of 8, 24 or 32 bits. Send it as PNG")
    return Header(tf.abs(data.signed(22, False)), data.signed(18, False), decode, declined)


# Each format's reader, and the bytes that mark it at an offset.
FORMATS = {jpeg: (0, b"\xff\xd8\xff"), png: (0, b"\x89PNG"), webp: (8, b"WEBP"), gif: (0, b"GIF8"), bmp: (0, b"BM")}
