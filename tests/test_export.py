import base64
import json
import shlex
import shutil
import socket
import subprocess
import time
import urllib.request
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import COLOURS, pixels, python
from numpy.testing import assert_allclose

import keras_nin
from keras_nin import SAMPLE_IMAGE
from keras_nin.serving import saved_model
from keras_nin_lite.files import atomic

NAMES = ["é", "two words", "3"]
NETWORKS = {
    "NIN": {"preprocessing": "lcn", "activation": "gelu"},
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
            assert sorted(answer) == ["class_id", *["error"] * (warmed[-1] == "serve_bytes"), "label", "probabilities"]
        assert warmed == ["serving_default", "serve_bytes"]
        answer = ask("serve_bytes", {"image_bytes": [pathlib.Path(file).read_bytes() for file in sys.argv[2:]]})
        labels, errors = ([text.decode() for text in answer[key]] for key in ("label", "error"))
        numbers = [answer[key].tolist() for key in ("class_id", "probabilities")]
        print(json.dumps([version.parent.name, labels, errors, *numbers]))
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
    (tmp_path / "cut.jpg").write_bytes(SAMPLE_IMAGE.read_bytes()[:9000])
    answers = [json.loads(line) for line in python(SERVER_LOADER, tmp_path, tmp_path / "cut.jpg", *files).splitlines()]
    assert len(answers) == len(models)
    for name, labels, errors, ids, probabilities in answers:
        assert (labels.pop(0), ids.pop(0), probabilities.pop(0)) == ("", -1, [0] * 3)
        assert errors == ["Cannot read the picture: it is damaged", "", ""]
        expected = models[name](np.stack([keras_nin.load_image(file, models[name]) for file in files]))
        assert_allclose(probabilities, expected, atol=0.02)
        assert ids == np.argmax(probabilities, 1).tolist() and labels == [NAMES[index] for index in ids]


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
    assert len(interpreter.get_output_details()[0]["shape"]) == 2
    for name in ("m.tflite", "m.onnx"):
        assert keras_nin.evaluate(tmp_path / name, folder)["accuracy"] > 0.9
        assert keras_nin.explain(tmp_path / name, folder / "test/red/0.png").label == "red"


def test_two_exports_at_once_get_a_version_each(tmp_path, monkeypatch):
    rename = Path.rename

    def after_a_rival(self, target):
        if target.name == "1":
            (target / "variables").mkdir(parents=True)
        return rename(self, target)

    (tmp_path / ".staged").mkdir()
    monkeypatch.setattr(Path, "rename", after_a_rival)
    assert saved_model.publish(tmp_path / ".staged", tmp_path) == tmp_path / "2"


def test_two_writers_of_one_file_do_not_mix_and_only_one_may_create_it(tmp_path):
    with pytest.raises(FileExistsError), atomic(tmp_path / "m", overwrite=False) as slow:
        slow.write_text("slow")
        with atomic(tmp_path / "m", overwrite=False) as quick:
            quick.write_text("quick")
        assert slow.read_text() == "slow"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["quick"]


def test_int8_onnx_cannot_saturate_on_a_processor_without_vnni(run, folder, tmp_path):
    import onnx

    graph = onnx.load(keras_nin.export(run, tmp_path / "m.onnx", int8=True, data=folder).path).graph
    kernels = [onnx.numpy_helper.to_array(x) for x in graph.initializer if len(x.dims) == 4 and x.data_type == x.INT8]
    assert len(kernels) == 9 and 2 * 255 * max(np.abs(kernel.astype(int)).max() for kernel in kernels) < 2**15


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
