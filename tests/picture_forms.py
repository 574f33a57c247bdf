"""One picture in every form that people save it in."""

import io
import struct
import zlib

import numpy as np
from conftest import ROOT
from PIL import Image, ImageCms

from keras_nin import SAMPLE_IMAGE

COLOUR = Image.open(SAMPLE_IMAGE).convert("RGB").resize((96, 64))
GREY = COLOUR.convert("L")
LEVELS = np.asarray(GREY, "float64") / 255
HOLED = COLOUR.copy()
HOLED.paste("white", (20, 10, 60, 40))
# How a picture is stored under each EXIF orientation.
STORED = {1: None, 2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
STORED |= {7: "TRANSVERSE", 8: "ROTATE_270"}


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **{"quality": 97, **options} if format in ("JPEG", "WEBP", "AVIF") else options)
    return file.getvalue()


def exif(orientation, order="<", kind="H", odd_field=False):
    value = {"H": struct.pack(f"{order}H2x", orientation), "I": struct.pack(f"{order}I", orientation)}
    value["s"] = f"{orientation}\0\0\0".encode()
    fields = [struct.pack(f"{order}HHI", 274, {"H": 3, "I": 4, "s": 2}[kind], 2 if kind == "s" else 1) + value[kind]]
    fields += [struct.pack(f"{order}HHI", 282, 2, 3) + b"72\0\0"] * odd_field  # A resolution stored as text.
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}IH", 8, len(fields))
    return b"Exif\0\0" + start + b"".join(fields) + bytes(4)


def turned(orientation):
    return COLOUR.transpose(Image.Transpose[STORED[orientation]]) if STORED[orientation] else COLOUR


def fixed(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def profile(curve, grey=False):
    """ProPhoto's primaries, or a grey profile, with a given curve."""
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(0.9642, 1, 0.8249)}
    primaries = {b"r": (0.7977, 0.288, 0), b"g": (0.1352, 0.7119, 0), b"b": (0.0313, 0.0001, 0.8249)}
    for name, primary in {} if grey else primaries.items():
        tags |= {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary), name + b"TRC": curve}
    tags |= {b"kTRC": curve} if grey else {}
    table, at = b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += name + struct.pack(">II", at, len(content))
        at += len(content)
    kinds = b"mntr" + (b"GRAY" if grey else b"RGB ") + b"XYZ "
    header = struct.pack(">I4xI", at, 0x02100000) + kinds + bytes(12) + b"acsp" + bytes(28) + fixed(0.9642, 1, 0.8249)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + b"".join(tags.values())


GAMMA = b"curv" + struct.pack(">4xIH2x", 1, 461)
TABLE = b"curv" + struct.pack(">4xI", 64) + (65535 * np.linspace(0, 1, 64) ** 1.5).astype(">u2").tobytes()
FORMULA = b"para" + struct.pack(">4xH2x", 3) + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def profiled(format, curve, grey=False):
    own = profile(curve, grey)
    converted = ImageCms.profileToProfile(
        GREY.convert("RGB") if grey else COLOUR,
        ImageCms.createProfile("sRGB"),
        io.BytesIO(own),
        outputMode="L" if grey else "RGB",
    )
    return saved(converted, format, icc_profile=own)


def deep(values, dtype, format="TIFF", **options):
    return saved(Image.fromarray((values if "f" in dtype else values.round()).astype(dtype)), format, **options)


def white_is_zero():
    return deep(65535 * (1 - LEVELS), "<u2").replace(
        struct.pack("<HHIH", 262, 3, 1, 1), struct.pack("<HHIH", 262, 3, 1, 0)
    )


def deep_colour(white):
    """Pillow cannot write 16-bit colour."""
    rows = (np.asarray(COLOUR) * (white / 255)).round().astype(">u2")
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + struct.pack(">IIBB3x", 96, 64, 16, 2), b"IDAT" + pixels, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x)) for x in chunks
    )


def with_hole(mode, format):
    """What is under the clear part is not white."""
    picture = COLOUR.quantize(255) if mode == "P" else COLOUR.convert(mode)
    if mode == "P":
        picture.putpalette([*picture.getpalette()[: 3 * 255], 0, 255, 0])
    under = {"P": 255, "RGB": (0, 255, 0), "RGBA": (0, 255, 0, 0), "LA": (0, 0)}[mode]
    picture.paste(under, (20, 10, 60, 40))
    return saved(picture, format, **{"transparency": under} if "A" not in mode else {})


def padded_bmp():
    pixels = np.pad(np.asarray(COLOUR)[::-1, :, ::-1], ((0, 0), (0, 0), (0, 1))).tobytes()
    return b"BM" + struct.pack("<I4xIIiiHH24x", 54 + len(pixels), 54, 40, 96, 64, 1, 32) + pixels


XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
OTHER_FORMAT = "none of JPEG, PNG"

# Each form's clean picture, its bytes, and a part of the message with which the server declines it, if it does.
FORMS = {
    **{format: (COLOUR, saved(COLOUR, format), None) for format in ("JPEG", "PNG", "WEBP", "BMP", "GIF")},
    **{format: (COLOUR, saved(COLOUR, format), OTHER_FORMAT) for format in ("TIFF", "AVIF", "PPM")},
    "HEIC, turned": (COLOUR, (ROOT / "tests/pictures/turned.heic").read_bytes(), OTHER_FORMAT),
    "PGM": (GREY, saved(GREY, "PPM"), OTHER_FORMAT),
    "PGM, 12 bits": (GREY, b"P5 96 64 4095\n" + (4095 * LEVELS).round().astype(">u2").tobytes(), OTHER_FORMAT),
    **{f"{format}, grey": (GREY, saved(GREY, format), None) for format in ("JPEG", "PNG", "BMP")},
    **{f"{format}, palette": (COLOUR, saved(COLOUR.quantize(), format), None) for format in ("PNG", "BMP")},
    "JPEG, CMYK": (COLOUR, saved(COLOUR.convert("CMYK"), "JPEG"), None),
    "JPEG, progressive": (COLOUR, saved(COLOUR, "JPEG", progressive=True), None),
    "JPEG, large": (COLOUR, saved(COLOUR.resize((2400, 1600)), "JPEG"), None),
    "WEBP, lossless": (COLOUR, saved(COLOUR, "WEBP", lossless=True), None),
    "BMP, 32 bits": (COLOUR, padded_bmp(), None),
    "BMP, 1 bit": (GREY.convert("1").convert("L"), saved(GREY.convert("1"), "BMP"), "not of 8, 24 or 32 bits"),
    "GIF, animated": (COLOUR, saved(COLOUR, "GIF", save_all=True, append_images=[HOLED]), None),
    "WEBP, animated": (COLOUR, saved(COLOUR, "WEBP", save_all=True, append_images=[HOLED]), "animated"),
    "GIF, clear": (HOLED, with_hole("P", "GIF"), "clear parts"),
    **{f"PNG, clear {mode}": (HOLED, with_hole(mode, "PNG"), None) for mode in ("P", "RGB", "RGBA")},
    "PNG, clear LA": (HOLED.convert("L"), with_hole("LA", "PNG"), None),
    "WEBP, clear": (HOLED, with_hole("RGBA", "WEBP"), None),
    **{
        f"JPEG, orientation {number}{order}": (COLOUR, saved(turned(number), "JPEG", exif=exif(number, order)), None)
        for number in STORED
        for order in "<>"
    },
    **{f"{format}, turned": (COLOUR, saved(turned(6), format, exif=exif(6)), None) for format in ("PNG", "WEBP")},
    **{f"{x}, turned": (COLOUR, saved(turned(6), x, exif=exif(6)), OTHER_FORMAT) for x in ("TIFF", "AVIF")},
    **{f"JPEG, orientation as {x}": (COLOUR, saved(turned(8), "JPEG", exif=exif(8, ">", x)), None) for x in "Is"},
    "JPEG, odd field": (COLOUR, saved(turned(6), "JPEG", exif=exif(6, odd_field=True)), None),
    "JPEG, broken EXIF": (COLOUR, saved(COLOUR, "JPEG", exif=b"Exif\0\0junk"), None),
    "JPEG, turned by XMP": (COLOUR, saved(turned(6), "JPEG", xmp=XMP), None),
    "JPEG, wide gamut": (COLOUR, profiled("JPEG", GAMMA), None),
    "PNG, wide gamut": (COLOUR, profiled("PNG", TABLE), None),
    "WEBP, wide gamut": (COLOUR, profiled("WEBP", FORMULA), None),
    "TIFF, wide gamut": (COLOUR, profiled("TIFF", GAMMA), OTHER_FORMAT),
    "JPEG, grey profile": (GREY, profiled("JPEG", TABLE, grey=True), None),
    "JPEG, broken profile": (COLOUR, saved(COLOUR, "JPEG", icc_profile=b"junk"), None),
    "PNG, 16 bits": (GREY, deep(65535 * LEVELS, "<u2", "PNG"), None),
    "PNG, 16-bit colour": (COLOUR, deep_colour(65535), None),
    "PNG, 12 bits in 16": (GREY, deep(4095 * LEVELS, "<u2", "PNG"), "16-bit values are all dark"),
    "TIFF, 12 bits in 16": (GREY, deep(4095 * LEVELS, "<u2"), OTHER_FORMAT),
    "TIFF, 10 bits declared": (GREY, deep(1023 * LEVELS, "<u2", tiffinfo={281: 1023}), OTHER_FORMAT),
    "TIFF, white is zero": (GREY, white_is_zero(), OTHER_FORMAT),
    "TIFF, floats to 1": (GREY, deep(LEVELS, "f4"), OTHER_FORMAT),
    "TIFF, floats to 255": (GREY, deep(255 * LEVELS, "f4"), OTHER_FORMAT),
}

# What no door can read rightly, and a part of the message.
AMBIGUOUS = {
    "10 or 12 bits": (deep(1023 * LEVELS, "<u2"), "fewer bits"),
    "14 or 16 bits": (deep(16383 * LEVELS, "<u2"), "fewer bits"),
    "12-bit colour": (deep_colour(4095), "fewer bits"),
    "signed floats": (deep(LEVELS - 0.5, "f4"), "black and white are unknown"),
    "floats to 4": (deep(4 * LEVELS, "f4"), "out of 1 or out of 255"),
    "not a number": (deep(LEVELS * np.nan, "f4"), "nan"),
}
