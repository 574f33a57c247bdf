"""Prediction without TensorFlow, and the cache of conversions."""

import os
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from conftest import pixels, python

import keras_nin
import keras_nin_lite
from keras_nin import SAMPLE_IMAGE
from keras_nin.inference.opening import open_predictor
from keras_nin.serving import litert
from keras_nin_lite import cache, opening
from keras_nin_lite.engines import LiteRTEngine


def test_the_light_commands_never_import_tensorflow(run, folder, tmp_path):
    exported = [keras_nin.export(run, tmp_path / name).path for name in ("m.tflite", "m.onnx")]
    keras_nin.predict(run, SAMPLE_IMAGE)
    code = """
import sys
sys.modules.update(tensorflow=None, keras=None)
from keras_nin_cli import main
data, out, *models = sys.argv[1:]
assert main(["list"]) == main(["predict", "--sample"]) == 0 and main(["train", "--out", out]) == 1
for model in models:
    assert main(["predict", data + "/test/red/0.png", "--model", model]) == 0
    assert main(["explain", "--sample", "--model", model, "--out", out, "--overwrite"]) == 0
    assert main(["evaluate", "--data", data, "--model", model]) == 0
"""
    output = python(code, folder, tmp_path / "out", run, *exported)
    assert "cat.jpg: cat" in output and output.count("0.png: red") == output.count("on 30 test images") == 3


def test_threads_and_forks_may_share_a_predictor():
    predictor, images = (
        keras_nin_lite.open_predictor("fastnin"),
        [pixels(n, 32, 32, 3, seed=n) for n in range(1, 9)] * 3,
    )
    expected = list(map(predictor.probabilities, images))
    for found, wanted in zip(ThreadPoolExecutor(4).map(predictor.probabilities, images), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)
    code = """
import os, signal, keras_nin_lite as lite
lite.predict("nin", lite.SAMPLE_IMAGE)
if os.fork() == 0:
    signal.alarm(20)
    print(lite.predict("nin", lite.SAMPLE_IMAGE)[0][0][0], flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "cat\n"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Saves a model that always gives one class, and has a cache of its own."""
    monkeypatch.setenv("KERAS_NIN_CACHE", str(tmp_path / "cache"))

    def save(winner):
        head = keras.layers.Dense(
            2, kernel_initializer="zeros", bias_initializer=keras.initializers.Constant(np.eye(2)[winner].tolist())
        )
        keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D(), head]).save(
            tmp_path / "m.keras"
        )
        return tmp_path / "m.keras"

    return save


def winner(path):
    return int(keras_nin.predict(path, SAMPLE_IMAGE)[0][0][0])


def test_a_stale_damaged_or_swapped_cache_changes_no_answer(saved, tmp_path):
    with pytest.raises(ValueError, match="needs TensorFlow"):
        keras_nin_lite.open_predictor(saved(0))
    assert winner(saved(0)) == 0
    [stale] = (tmp_path / "cache").iterdir()
    path = saved(1)
    assert winner(path) == 1 and isinstance(keras_nin_lite.open_predictor(path).engine, LiteRTEngine)
    [entry] = set((tmp_path / "cache").iterdir()) - {stale}
    whole = entry.read_bytes()
    flipped = whole.replace(np.float32([0, 1]).tobytes(), np.float32([1, 0]).tobytes())
    assert flipped != whole
    for content in (b"", whole[:200], flipped, stale.read_bytes()):
        entry.write_bytes(content)
        assert winner(path) == 1


def test_an_unwritable_cache_or_a_failed_conversion_changes_no_answer(saved, tmp_path, monkeypatch):
    (tmp_path / "cache").touch()
    assert winner(saved(1)) == 1
    monkeypatch.setattr(litert, "convert", lambda servable: b"nonsense")
    assert winner(saved(0)) == 0
    monkeypatch.setattr(opening, "has_litert", lambda: False)
    assert keras_nin.predict("nin:cifar10", SAMPLE_IMAGE)[0][0][0] == "cat"


def test_a_users_own_function_is_never_cached(saved, tmp_path):
    own = keras.saving.register_keras_serializable("mine", "own")(lambda x: x)
    head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2, own), keras.layers.Softmax()]
    own.__name__ = "own"
    keras.Sequential([keras.Input((8, 8, 3)), *head]).save(tmp_path / "own.keras")
    assert not isinstance(open_predictor(tmp_path / "own.keras").engine, LiteRTEngine)


def test_the_cache_drops_its_oldest_entries(saved, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 1500)
    for key in ("old", "new"):
        cache.write_cached(key, bytes(1000))
        os.utime(cache._folder() / f"{key}{cache.SUFFIX}", (len(key), len(key)))
    assert (cache.read_cached("old"), cache.read_cached("new")) == (None, bytes(1000))


@pytest.mark.parametrize("name", ["junk.tflite", "junk.onnx"])
def test_a_damaged_export_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(b"\0\0\0\0TFL3" if "tflite" in name else b"junk")
    with pytest.raises(ValueError, match=f"{name}: it is damaged"):
        keras_nin_lite.predict(tmp_path / name, SAMPLE_IMAGE)
