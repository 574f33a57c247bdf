import struct
import zlib

import numpy as np
import pytest
from conftest import ROOT, pixels, shared
from PIL import Image

from keras_nin import SAMPLE_IMAGE
from keras_nin_lite.pictures.decoding import UnreadablePicture, read_picture
from keras_nin_lite.pictures.frame import Frame

HEIC = (ROOT / "tests/pictures/turned.heic").read_bytes()
FRAME = Frame((32, 32))


def distance(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.fixture(scope="module")
def cat():
    return Image.open(SAMPLE_IMAGE).convert("RGB")


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, "RGB") for format in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")]
    + [("PNG", "RGBA"), ("PNG", "P"), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "L"), ("PNG", "LA"), ("MPO", "RGB")],
)
def test_every_format_and_mode_gives_the_clean_picture(cat, format, mode, tmp_path):
    path = tmp_path / "Été 2 (copy).JPG"
    clean = Frame((32, 32), 1 if "L" in mode else 3)
    cat.convert(mode).save(path, format)
    assert distance(read_picture(path, FRAME), read_picture(SAMPLE_IMAGE, clean)) < 1.5


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [("PNG", "<u2", 65535), ("TIFF", "<u2", 65535), ("TIFF", ">u2", 65535), ("TIFF", "i4", 65535), ("TIFF", "f4", 1)],
)
def test_deep_pictures_are_scaled_not_clipped(cat, format, dtype, white, tmp_path):
    grey = np.asarray(cat.convert("L"))
    Image.fromarray((grey * (white / 255)).astype(dtype)).save(tmp_path / "deep", format)
    assert distance(read_picture(tmp_path / "deep", Frame(None, 1))[..., 0], grey) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_rotation(cat, format, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    cat.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned", format, exif=exif)
    assert distance(read_picture(tmp_path / "turned", FRAME), read_picture(SAMPLE_IMAGE, FRAME)) < 1.5


def test_what_is_transparent_is_white(tmp_path):
    Image.fromarray(pixels(8, 8, 4) * np.array([1, 1, 1, 0], "uint8")).save(tmp_path / "clear.png")
    assert (read_picture(tmp_path / "clear.png", FRAME) == 255).all()


def test_shrinking_is_antialiased(tmp_path):
    Image.fromarray(np.tile(np.array([[0, 255]], "uint8"), (320, 160))).save(tmp_path / "stripes.png")
    assert distance(read_picture(tmp_path / "stripes.png", FRAME), 127.5) < 2


def test_reduced_decoding_changes_next_to_nothing(cat, tmp_path):
    cat.resize((3000, 2000)).save(tmp_path / "large.jpg")
    whole = np.asarray(Image.open(tmp_path / "large.jpg").resize((32, 32), Image.Resampling.BILINEAR))
    assert distance(read_picture(tmp_path / "large.jpg", FRAME), whole) < 0.5


def test_a_crop_keeps_the_centre(tmp_path):
    picture = pixels(40, 80, 3)
    Image.fromarray(picture).save(tmp_path / "wide.png")
    assert (read_picture(tmp_path / "wide.png", Frame((20, 20), 3, 0.5)) == picture[10:30, 30:50]).all()


def test_real_exif_files():
    upright, *turned = (read_picture(path, FRAME) for path in sorted(shared("images/exif").glob("*.jpg")))
    assert len(turned) == 4 and all(distance(picture, upright) < 2 for picture in turned)


def test_pngsuite():
    suite = {path.stem: read_picture(path, FRAME) for path in shared("images/pngsuite").glob("*.png")}
    assert all(picture.shape == (32, 32, 3) and picture.std() > 10 for picture in suite.values())
    assert all(distance(suite[name], suite[name.replace("basi", "basn")]) == 0 for name in suite)
    assert all((picture[0, 0] == 255).all() for name, picture in suite.items() if name.startswith(("tb", "tp1")))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 100_000])
def test_monsters_are_refused_from_their_header(side, tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = b"\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(UnreadablePicture, match="more than 120,000,000 pixels"):
        read_picture(tmp_path / "huge.png", FRAME)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"text", "none of JPEG"),
        (SAMPLE_IMAGE.read_bytes()[:9000], "truncated"),
        (HEIC.replace(b"Exif", b"\xffxif", 1), "damaged"),
    ],
    ids=["empty", "text", "truncated", "heic"],
)
def test_bad_files_are_named_with_the_cause(content, cause, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(UnreadablePicture, match=f"bad.jpg: .*{cause}"):
        read_picture(tmp_path / "bad.jpg", FRAME)
