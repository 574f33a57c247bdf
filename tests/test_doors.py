"""The same picture gives the same answer at every door, or is declined by name."""

import contextlib
import io
import struct
import zlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import real_dataset, shared
from picture_forms import AMBIGUOUS, COLOUR, FORMS, GREY, exif, saved
from PIL import Image

import keras_nin
from keras_nin.serving.decoding import decode_pictures
from keras_nin.serving.orientation import orientation_of
from keras_nin_lite import UnreadablePicture, open_predictor
from keras_nin_lite.pictures.decoding import _orientation, read_picture
from keras_nin_lite.pictures.frame import Frame

SIZE = (8, 12)
FRAME = Frame(SIZE)
VALUES = 8 * 12 * 3


@pytest.fixture(scope="module")
def revealing():
    """Its logits are its pixels over 100, and a last one of zero."""
    dense = keras.layers.Dense(VALUES + 1, "softmax")
    model = keras.Sequential([keras.Input((*SIZE, 3)), keras.layers.Flatten(), dense])
    dense.kernel.assign(np.eye(VALUES, VALUES + 1) / 100)
    return model


@pytest.fixture(scope="module")
def serve(revealing, tmp_path_factory):
    loaded = tf.saved_model.load(str(keras_nin.export(revealing, tmp_path_factory.mktemp("served")).path))
    return lambda *files: {
        k: v.numpy() for k, v in loaded.signatures["serve_bytes"](tf.constant(files, tf.string)).items()
    }


def revealed(probabilities):
    return 100 * np.log(np.divide(probabilities[:-1], probabilities[-1])).reshape(*SIZE, 3)


def predicted(model, picture):
    [answer] = keras_nin.predict(model, [picture], top=VALUES + 1)
    return revealed([probability for _, probability in sorted(answer, key=lambda pair: int(pair[0]))])


def distance(found, clean, frame=FRAME):
    return np.abs(found - frame.fit(clean).astype(float)).mean()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_at_every_door(form, revealing, serve, tmp_path):
    clean, content, declined = FORMS[form]
    path = tmp_path / "class" / "no suffix"
    path.parent.mkdir()
    path.write_bytes(content)
    doors = {
        "load_image": keras_nin.load_image(path, revealing),
        "predict": predicted(revealing, path),
        "training": keras_nin.load_dataset(tmp_path).split("train", FRAME).images()[0],
    }
    if "HEIC" not in form:
        doors["Pillow image"] = predicted(revealing, Image.open(path))
    answer = serve(content)
    if declined:
        assert declined in answer["error"][0].decode() and (answer["class_id"][0], answer["label"][0]) == (-1, b"")
    else:
        assert answer["error"][0] == b""
        doors["serve_bytes"] = revealed(answer["probabilities"][0])
    assert {door: error for door, found in doors.items() if (error := distance(found, clean)) > 1.5} == {}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_an_ambiguous_range_is_declined_at_every_door(form, revealing, serve, tmp_path):
    content, cause = AMBIGUOUS[form]
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(UnreadablePicture, match=f"odd: .*{cause}"):
        keras_nin.predict(revealing, tmp_path / "odd")
    assert serve(content)["class_id"] == -1


def test_an_array_gives_its_files_answer_or_a_message(revealing):
    colour, grey = np.asarray(COLOUR), np.asarray(GREY)
    for array in (
        colour,
        colour.astype("float32"),
        colour.astype(int),
        colour.astype("uint16"),
        colour * np.uint16(257),
    ):
        assert distance(predicted(revealing, array), COLOUR) < 0.1
    for array in (grey, grey[None], grey * np.uint16(257), (grey * (4095 / 255)).astype("uint16")):
        assert distance(predicted(revealing, array), GREY) < 0.6
    assert distance(predicted(revealing, FRAME.fit(COLOUR) * np.uint16(257)), COLOUR) < 0.1
    assert distance(predicted(revealing, grey > 100), Image.fromarray(grey > 100).convert("L")) < 0.1
    refused = {
        "channels first": colour.transpose(2, 0, 1),
        "channels last": colour.transpose(2, 0, 1)[None],
        "Multiply them by 255": (grey > 100).astype(float),
        "black and white are unknown": colour / 127.5 - 1,
        "nan": colour * np.nan,
    }
    for cause, array in refused.items():
        with pytest.raises(ValueError, match=cause):
            keras_nin.predict(revealing, array)
    assert len(keras_nin.predict("nin:mnist", np.zeros((3, 28, 28), "uint8"))) == 3


def graph_decoder(frame):
    decode = tf.function(
        lambda files: decode_pictures(files, frame), [tf.TensorSpec([None], tf.string)], autograph=False
    )
    return lambda files: [part.numpy() for part in decode(tf.constant(files, tf.string))]


def test_the_graph_crops_and_greys_as_load_image_does():
    frame = Frame((40, 24), 1, 0.875)
    [found], _ = graph_decoder(frame)([FORMS["JPEG, orientation 6>"][1]])
    assert distance(found, COLOUR, frame) < 1


def test_real_files_are_served_as_they_are_loaded():
    paths = [*shared("images/pngsuite").glob("*.png"), *shared("images/exif").glob("*.jpg")]
    pictures, errors = graph_decoder(FRAME)([path.read_bytes() for path in paths])
    worst = {path.name: np.abs(x - read_picture(path, FRAME)).mean() for path, x in zip(paths, pictures, strict=True)}
    assert not any(errors) and {name: error for name, error in worst.items() if error > 1.5} == {}


def resized_header(format, width, height):
    content = bytearray(saved(COLOUR, format))
    if format == "PNG":
        content[16:24] = struct.pack(">II", width, height)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif format == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, height, width)
    else:
        struct.pack_into(*{"BMP": ("<ii", content, 18), "GIF": ("<HH", content, 6)}[format], width, height)
    return bytes(content)


@pytest.mark.parametrize(
    ("format", "width", "height"),
    [
        ("PNG", 10**8, 1),
        ("PNG", 1, 10**8),
        ("BMP", 1, -(10**8)),
        *((x, 16_000, 16_000) for x in ("PNG", "JPEG", "GIF")),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_every_shape_of_monster_is_refused_from_its_header(format, width, height, serve, tmp_path):
    content = resized_header(format, width, height)
    (tmp_path / "huge").write_bytes(content)
    with pytest.raises(UnreadablePicture, match="more than 120,000,000 pixels"):
        read_picture(tmp_path / "huge", FRAME)
    assert b"more than 120,000,000 pixels" in serve(content)["error"][0]


def test_an_empty_request_and_one_of_only_bad_pictures_are_answered(serve):
    assert serve()["class_id"].tolist() == [] and serve(b"", b"\xff\xd8\xff")["class_id"].tolist() == [-1, -1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore")
def test_damaged_headers_never_fail_a_request_or_a_neighbour(seed, serve, tmp_path):
    rng, files = np.random.default_rng(seed), []
    for _, content, _ in FORMS.values():
        damaged = np.frombuffer(content, "uint8").copy()
        damaged[rng.integers(0, min(len(damaged), 200), 3)] = rng.integers(0, 256, 3)
        files.append(damaged[: None if seed else rng.integers(len(damaged))].tobytes())
        (tmp_path / "damaged").write_bytes(files[-1])
        with contextlib.suppress(UnreadablePicture):
            assert read_picture(tmp_path / "damaged", FRAME).shape == FRAME.shape
    answer = serve(*files, FORMS["PNG"][1])
    assert ((answer["class_id"] == -1) == (answer["error"] != b"")).all() and np.isfinite(answer["probabilities"]).all()
    assert distance(revealed(answer["probabilities"][-1]), COLOUR) < 1


@pytest.mark.filterwarnings("ignore")
def test_the_graph_finds_the_orientation_that_pillow_does_among_other_fields():
    rng = np.random.default_rng(0)
    read = tf.function(orientation_of, [tf.TensorSpec((), tf.string)] * 2, autograph=False)
    for _ in range(200):
        fields = Image.Exif()
        fields.endian = str(rng.choice(["<", ">"]))
        fields.update({int(tag): "x" * rng.integers(1, 40) for tag in rng.choice([269, 270, 271, 272, 305, 315], 4)})
        fields.update({274: int(rng.integers(0, 11))} if rng.random() < 0.9 else {})
        content = (
            fields.tobytes() if rng.random() < 0.8 else exif(rng.integers(1, 9), fields.endian, rng.choice([*"HIs"]))
        )
        expected = _orientation(Image.open(io.BytesIO(saved(GREY, "JPEG", exif=content))))
        assert read(content, b"") == (expected if 1 <= expected <= 8 else 1)


def photographed(digit, rng):
    """A digit of any size anywhere on unevenly lit paper, or in chalk, sometimes with a table or a speck in sight."""
    height, width = rng.permutation([600, 800])
    side = int(np.exp(rng.uniform(np.log(50), np.log(590))))
    top, left = rng.integers(0, [height - side, width - side])
    ink = np.zeros((height, width))
    ink[top : top + side, left : left + side] = np.asarray(Image.fromarray(digit[..., 0]).resize((side, side))) / 255
    if rng.random() < 0.3:
        ink[rng.integers(height - 2) :, rng.integers(width - 2) :][:2, :2] = 1
    page = 0.2 + 0.7 * ink if rng.random() < 0.15 else 1 - rng.uniform(0.5, 0.9) * ink
    if rng.random() < 0.3 and left > 60:
        page[:, :40] = 0.3
    slopes = rng.uniform(-0.15, 0.15, 2)
    light = 1 + slopes[0] * np.linspace(-1, 1, height)[:, None] + slopes[1] * np.linspace(-1, 1, width)
    greys = page * light * rng.uniform(140, 200) + rng.normal(0, 3, page.shape)
    return saved(Image.fromarray(greys.clip(0, 255).astype("uint8")), "JPEG", quality=85)


def test_a_digit_is_read_anywhere_on_a_page_at_both_doors(tmp_path):
    digits, labels = next(real_dataset("mnist").batches("test", Frame((28, 28), 1)))
    rng = np.random.default_rng(0)
    files = [photographed(digit, rng) for digit in digits]
    for index, content in enumerate(files):
        (tmp_path / f"{index}.jpg").write_bytes(content)
    for name in ("nin:mnist", "min:mnist", "maxoutnet:mnist"):
        right = np.mean([int(answer[0][0]) for answer in keras_nin.predict(name, tmp_path)] == labels)
        print(f"{name}: {right:.1%}")
        assert right >= 0.95
    predictor = open_predictor("nin:mnist")
    served, _ = graph_decoder(predictor.card.frame)(files[:60])
    assert np.mean(predictor.probabilities(served).argmax(1) == labels[:60]) >= 0.95


def test_a_blank_page_and_a_picture_of_the_models_own_size_are_not_cut():
    frame, small = Frame((28, 28), 1, centre_ink=True), GREY.resize((28, 28))
    assert (frame.fit(Image.new("L", (300, 200), 180)) == 180).all() and (frame.fit(small)[..., 0] == small).all()


def test_files_as_other_programs_wrote_them(revealing, serve):
    cases = shared("../cases")
    for path in sorted(set(cases.glob("*.*")) - set(cases.glob("*.md")) - set(cases.glob("*.npy"))):
        clean = Image.open(cases / f"{path.stem.partition('-')[0]}.png").convert("RGB")
        assert distance(predicted(revealing, path), clean) < 1.5, path
        answer = serve(path.read_bytes())
        assert answer["error"][0] or distance(revealed(answer["probabilities"][0]), clean) < 1.5, path
