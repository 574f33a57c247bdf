import base64
import io
import json
import shlex
import shutil
import socket
import subprocess
import time
import urllib.request
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import COLOURS, pixels, python
from numpy.testing import assert_allclose
from PIL import Image

import keras_nin
from keras_nin import SAMPLE_IMAGE
from keras_nin.data.images import Frame, read_image
from keras_nin.serving import saved_model
from keras_nin.serving.decoding import decode_picture

NAMES = ["é", "two words", "3"]
NETWORKS = {
    "NIN": {"preprocessing": "lcn"},
    "FastNIN": {"variant": "mnist", "batch_norm": True},
    "MIN": {"input_shape": (None, None, 3)},
    "MaxoutNet": {},
    "AlexNet": {"input_shape": (67, 67, 3), "crop": 0.9, "kernel_initializer": "he_normal"},
    "ConvNet": {"pool_types": "fractional", "input_shape": (12, 12, 3), "preprocessing": "gcn_zca"},
}
SERVER_LOADER = """
import json, pathlib, sys
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

for version in sorted(pathlib.Path(sys.argv[1]).glob("*/1")):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta = tf.compat.v1.saved_model.load(session, ["serve"], str(version))
        nodes = [*meta.graph_def.node, *(n for f in meta.graph_def.library.function for n in f.node_def)]
        assert not [n.op for n in nodes if "Xla" in n.op or "PyFunc" in n.op or n.attr["_XlaMustCompile"].b]

        def ask(name, feeds):
            signature = meta.signature_def[name]
            fetches = {key: info.name for key, info in signature.outputs.items()}
            return session.run(fetches, {signature.inputs[key].name: value for key, value in feeds.items()})

        warmed = []
        for record in tf.compat.v1.io.tf_record_iterator(str(version / "assets.extra/tf_serving_warmup_requests")):
            request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
            warmed.append(request.model_spec.signature_name)
            answer = ask(warmed[-1], {key: tf.make_ndarray(value) for key, value in request.inputs.items()})
            assert sorted(answer) == ["class_id", "label", "probabilities"]
        assert warmed == ["serving_default", "serve_bytes"]
        answer = ask("serve_bytes", {"image_bytes": [pathlib.Path(file).read_bytes() for file in sys.argv[2:]]})
        labels = [label.decode() for label in answer["label"]]
        print(json.dumps([version.parent.name, labels, answer["class_id"].tolist(), answer["probabilities"].tolist()]))
assert "keras_nin" not in sys.modules
"""


def network(name):
    keras.utils.set_random_seed(0)
    return getattr(keras_nin, name)(weights=None, width=0.125, class_names=NAMES, **NETWORKS[name])


def test_every_family_is_served_through_the_servers_loader(tmp_path, folder):
    models = {name: network(name) for name in NETWORKS}
    files = [SAMPLE_IMAGE, folder / "test/red/0.png"]
    for name, model in models.items():
        keras_nin.export(model, tmp_path / name)
    answers = [json.loads(line) for line in python(SERVER_LOADER, tmp_path, *files).splitlines()]
    assert len(answers) == len(models)
    for name, labels, ids, probabilities in answers:
        expected = models[name](np.stack([keras_nin.load_image(file, models[name]) for file in files]))
        assert_allclose(probabilities, expected, atol=0.02)
        assert ids == np.argmax(probabilities, 1).tolist() and labels == [NAMES[index] for index in ids]


@pytest.mark.parametrize("frame", [Frame((32, 32)), Frame((28, 28), 1), Frame((64, 48), 3, 0.875)])
@pytest.mark.parametrize("kind", ["JPEG RGB", "JPEG L", "PNG RGBA", "PNG LA", "PNG P", "BMP RGB", "GIF P", "WEBP RGB"])
def test_the_graphs_decoding_matches_load_image(frame, kind):
    picture = Image.open(SAMPLE_IMAGE)
    encoded = io.BytesIO()
    (format, mode) = kind.split()
    if "A" in mode:
        picture.putalpha(Image.linear_gradient("L").resize(picture.size))
    picture.convert(mode).save(encoded, format)
    found = decode_picture(tf.constant(encoded.getvalue()), frame)
    assert np.abs(found - read_image(encoded, frame)).mean() < 1.2


def test_versions_count_up_and_a_failed_export_leaves_nothing(run, tmp_path, monkeypatch):
    (tmp_path / "9").mkdir()
    assert keras_nin.export(run, tmp_path).path == tmp_path / "10"
    with pytest.raises(ValueError, match="one version of a model"):
        keras_nin.export(run, tmp_path / "10")
    monkeypatch.setattr(saved_model, "run", lambda path, images: np.zeros((len(images), 3)))
    with pytest.raises(ValueError, match="was not kept"):
        keras_nin.export(run, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_family_runs_in_the_other_runtimes(name, suffix, tmp_path):
    assert keras_nin.export(network(name), tmp_path / f"m.{suffix}").difference < 1e-3


@pytest.mark.parametrize("int8", [False, True])
def test_files_carry_their_class_names_and_take_any_batch(int8, run, folder, tmp_path):
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    for name in ("m.tflite", "m.onnx"):
        assert keras_nin.export(run, tmp_path / name, int8=int8, data=folder).agreement > 0.95
        with pytest.raises(FileExistsError):
            keras_nin.export(run, tmp_path / name)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    interpreter = Interpreter(str(tmp_path / "m.tflite"))
    assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == list(COLOURS)
    assert zipfile.ZipFile(tmp_path / "m.tflite").read("labels.txt").decode().splitlines() == list(COLOURS)
    assert any(tensor["dtype"] == np.int8 for tensor in interpreter.get_tensor_details()) == int8
    x = pixels(7, 16, 16, 3).astype("float32")
    assert session.run(None, {"images": x})[0].shape == (7, 3)
    assert interpreter.get_signature_runner()(images=x)["probabilities"].shape == (7, 3)


def test_a_users_logits_are_exported_as_probabilities(tmp_path):
    base = keras_nin.NIN(weights=None, width=0.1, include_top=False, pooling="avg")
    model = keras.Sequential([keras.Input((32, 32, 3)), base, keras.layers.Dense(3)])
    x = pixels(2, 32, 32, 3)
    assert_allclose(saved_model.run(keras_nin.export(model, tmp_path).path, x), tf.nn.softmax(model(x)), atol=1e-5)


def test_int8_of_a_users_model_asks_for_data(run, tmp_path):
    with pytest.raises(ValueError, match="pass --data"):
        keras_nin.export(run, tmp_path / "m.tflite", int8=True)


def test_the_printed_commands_keep_an_odd_folder_name_as_text(tmp_path):
    base = tmp_path / "my $(model)'s"
    serve, request = saved_model.serving_commands(base)
    assert shlex.split(serve)[-1] == f"--model_base_path={base}" and request.endswith("/my_model_s:predict")
    shutil.copy(SAMPLE_IMAGE, tmp_path / "picture.jpg")
    body = json.loads(subprocess.check_output(request.partition("| curl")[0], shell=True, cwd=tmp_path))
    assert base64.b64decode(body["instances"][0]["b64"]) == SAMPLE_IMAGE.read_bytes()


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="needs tensorflow_model_server on the PATH")
def test_a_real_server(nin, tmp_path):
    keras_nin.export(nin, tmp_path / "nin")
    with socket.create_server(("127.0.0.1", 0)) as rest, socket.create_server(("127.0.0.1", 0)) as grpc:
        port = rest.getsockname()[1]
        grpc_port = grpc.getsockname()[1]
    command = saved_model.serving_commands(tmp_path / "nin")[0].replace("=8501", f"={port} --port={grpc_port}", 1)
    instance = {"b64": base64.b64encode(SAMPLE_IMAGE.read_bytes()).decode()}
    body = json.dumps({"signature_name": "serve_bytes", "instances": [instance]}).encode()
    answer = None
    with subprocess.Popen(shlex.split(command)) as server:
        for _ in range(60):
            try:
                answer = urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/models/nin:predict", body, 10).read()
                break
            except OSError:
                time.sleep(0.5)
        server.kill()
    assert json.loads(answer)["predictions"][0]["label"] == "cat"
