import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import TINY, pixels, real_dataset
from PIL import Image

import keras_nin
from keras_nin import SAMPLE_IMAGE
from keras_nin_lite.familiarity import Evidence, fit_familiarity
from keras_nin_lite.pictures.frame import Frame

BLUE = np.broadcast_to(np.uint8([0, 0, 255]), (32, 32, 3))


def familiar(model, images):
    return [answer.familiar for answer in keras_nin.predict(model, images)]


def test_plain_blue_is_no_airplane_at_any_door(nin, tmp_path, cli):
    Image.fromarray(BLUE).save(tmp_path / "blue.png")
    files = [SAMPLE_IMAGE, tmp_path / "blue.png"]
    nin.save(tmp_path / "m.keras")
    exports = [keras_nin.export(nin, tmp_path / name).path for name in ("m.tflite", "m.onnx")]
    reloaded = keras_nin.NIN(weights=tmp_path / "m.keras")
    for model in ("nin", nin, keras_nin.fold(nin), tmp_path / "m.keras", reloaded, *exports):
        assert familiar(model, files) == [True, False], model
    assert [keras_nin.explain("nin", file).familiar for file in files] == [True, False]

    served = tf.saved_model.load(str(keras_nin.export(nin, tmp_path / "served").path)).signatures
    encoded = tf.constant([*(file.read_bytes() for file in files), b"damaged"])
    assert served["serve_bytes"](image_bytes=encoded)["familiar"].numpy().tolist() == [True, False, False]
    assert not served["serving_default"](images=tf.constant(BLUE[None], tf.float32))["familiar"][0]

    assert [line.endswith("(unfamiliar)") for line in cli("predict", *files)[1].splitlines()] == [False, True]
    assert [answer["familiar"] for answer in cli("predict", *files, "--json")[1]] == [True, False]


@pytest.mark.parametrize("name", ["m.tflite", "m.onnx"])
def test_int8_files_keep_their_own_pictures(name, tmp_path):
    images, labels = next(real_dataset("cifar10").batches("test", Frame((32, 32))))
    path = keras_nin.export("nin", tmp_path / name, int8=True, data=(images[:100], labels[:100])).path
    assert np.mean(np.equal(familiar(path, images), familiar("nin", images))) > 0.96 and familiar(path, BLUE) == [False]


def test_training_fits_it(run, folder):
    assert np.mean(familiar(run, folder / "test")) >= 0.8
    assert familiar(run, [np.zeros((16, 16, 3), "uint8"), 255 * (pixels(16, 16, 3) > 127)]) == [False, False]


def test_it_is_fitted_without_validation_pictures_too(folder):
    model = keras_nin.train("nin", folder, validation=0, **TINY)
    assert np.mean(familiar(model, folder / "test")) >= 0.8


def test_a_model_that_cannot_say_answers_none(nin):
    trained_on = keras_nin.NIN()
    assert familiar(trained_on, BLUE) == [False]
    trained_on.compile(keras.optimizers.SGD(1e-4), "sparse_categorical_crossentropy", jit_compile=False)
    trained_on.train_on_batch(pixels(2, 32, 32, 3), np.array([0, 1]))
    others = [keras_nin.NIN(weights=None), keras_nin.NIN(input_shape=(48, 48, 3)), keras.models.clone_model(nin)]
    assert [familiar(model, BLUE) for model in (trained_on, *others)] == [[None]] * 4
    assert familiar(keras_nin.NIN(input_shape=(None, None, 3)), [BLUE, BLUE[:24]]) == [False, None]


def test_predicting_does_not_keep_a_model_alive():
    model = keras_nin.NIN(weights=None, width=0.1)
    keras_nin.predict(model, BLUE)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("count", [8, 40, 400])
def test_it_keeps_nine_tenths_of_its_own_with_any_number_held_out(count):
    rng = np.random.default_rng(count)

    def draw(count, shift=0):
        classes = np.eye(4)[rng.integers(4, size=count)]
        features = 3 * np.tile(classes, 5) + rng.normal(shift, 1, (count, 20))
        return Evidence(keras.ops.softmax(features[:, :4] * 2).numpy(), features, features[:, ::-1])

    fits = [fit_familiarity("", draw(300), draw(count), True) for _ in range(20)]
    assert 0.9 < np.mean([fit.margin(np, draw(200)) >= 0 for fit in fits]) < 0.98
    assert np.mean([fit.margin(np, draw(200, shift=-4)) >= 0 for fit in fits]) < 0.1


@pytest.mark.parametrize("record", [x for x in keras_nin.list_weights() if x.dataset], ids=lambda x: x.id)
def test_a_checkpoint_knows_its_own_test_set(record):
    frame = Frame(tuple(record.input_shape[:2]), record.input_shape[2])
    batches = real_dataset(record.dataset).batches("test", frame)
    assert 0.9 < np.mean(familiar(record.id, [next(batches)[0] for _ in range(4)])) < 0.98
