"""Exports and answers, used as a program that knows nothing of this package would."""

import csv
import importlib.util
import io
import shutil

import numpy as np
import pytest
from conftest import python
from PIL import Image

import keras_nin
from keras_nin import SAMPLE_IMAGE

CAT = np.asarray(Image.open(SAMPLE_IMAGE))
PAGE = np.full((300, 400, 3), 230, "uint8")
PAGE[40:130, 300:312] = PAGE[40:50, 260:312] = 20


def test_predict_takes_bytes_and_open_files():
    class Stream:
        def read(self):
            return SAMPLE_IMAGE.read_bytes()

    [expected] = keras_nin.predict("nin", SAMPLE_IMAGE)
    with SAMPLE_IMAGE.open("rb") as file:
        file.read(10)
        content = SAMPLE_IMAGE.read_bytes()
        for source in (content, [bytearray(content)], io.BytesIO(content), Stream(), file):
            [answer] = keras_nin.predict("nin", source)
            assert answer == expected
        assert answer.file == str(SAMPLE_IMAGE) and not file.closed
    assert keras_nin.explain("nin", content).label == "cat"
    with pytest.warns(UserWarning, match="a picture of 4 bytes"):
        assert [len(answer) for answer in keras_nin.predict("nin", [b"none", content])] == [0, 5]
    with SAMPLE_IMAGE.open() as text, pytest.raises(ValueError, match="opened with 'rb'"):
        keras_nin.predict("nin", text)


def test_names_in_the_table_stay_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=1+1.jpg", 'a,"b".jpg'):
        shutil.copy(SAMPLE_IMAGE, name)
    status, out, _ = cli("predict", "=1+1.jpg", 'a,"b".jpg', "--csv", "--top", 2)
    rows = list(csv.DictReader(out.splitlines()))
    assert status == 0 and [row["file"] for row in rows] == ["'=1+1.jpg", 'a,"b".jpg']
    assert (rows[0]["label"], rows[0]["familiar"]) == ("cat", "true")
    assert float(rows[0]["probability"]) > 0.9 > float(rows[0]["probability_2"])


@pytest.mark.parametrize(
    ("make", "picture"),
    [
        (lambda: keras_nin.NIN(), CAT),
        (lambda: keras_nin.NIN(crop=0.8, input_shape=(40, 32, 3), weights=None, width=0.1), CAT),
        (lambda: keras_nin.NIN(weights="mnist"), PAGE),
    ],
    ids=["whole", "cropped", "ink"],
)
def test_onnx_resizes_as_load_image_does(make, picture, tmp_path):
    import onnx
    import onnxruntime

    model = make()
    exported = onnx.load(keras_nin.export(model, tmp_path / "m.onnx").path)
    exported.graph.output.append(exported.graph.value_info[-1])
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    assert session.get_inputs()[0].name == "images"
    for variant in (picture, picture[::3, ::2, :1], picture[:20, :25]):
        Image.fromarray(variant.squeeze()).save(tmp_path / "p.png")
        [framed] = session.run(["framed_images"], {"pictures": np.stack([variant] * 2)})
        assert np.abs(framed - keras_nin.load_image(tmp_path / "p.png", model)).mean() < 1


@pytest.mark.parametrize(("model", "name"), [("nin", "it's.onnx"), ("nin", "m.tflite"), ("nin:mnist", "m.tflite")])
def test_the_printed_lines_run_the_file(model, name, cli, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(CAT if model == "nin" else PAGE).save("picture.jpg")
    exec(cli("export", "--model", model, "--out", name)[1].partition("Python with:")[2], {})
    assert capfd.readouterr().out == ("cat\n" if model == "nin" else "7\n")


@pytest.mark.skipif(not importlib.util.find_spec("mediapipe"), reason="needs mediapipe")
def test_mediapipe_runs_the_litert_file(run, folder, tmp_path):
    code = """
import sys, mediapipe
with mediapipe.tasks.vision.ImageClassifier.create_from_model_path(sys.argv[1]) as classifier:
    heads = classifier.classify(mediapipe.Image.create_from_file(sys.argv[2])).classifications
print(heads[0].categories[0].category_name, *(f"{head.head_name} {len(head.categories)}" for head in heads))
"""
    for int8 in (False, True):
        path = keras_nin.export(run, tmp_path / f"{int8}.tflite", int8=int8, data=folder).path
        assert (
            python(code, path, folder / "test/red/0.png")
            == "red probabilities 3 familiar 1 class_maps 0 features 0 earlier_features 0\n"
        )
