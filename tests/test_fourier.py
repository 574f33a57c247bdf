import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import pixels

import keras_nin
from keras_nin.graph import engine
from keras_nin.graph.fourier import fourier_conv, fourier_copy
from keras_nin.graph.inspection import convolutions
from keras_nin.graph.pointwise import use_products
from keras_nin.training.hardware import usable_precision


def with_gradients(convolve, images, kernel):
    with tf.GradientTape() as tape:
        tape.watch([images, kernel])
        maps = convolve(images, kernel)
        loss = tf.reduce_sum(tf.sin(maps))
    return maps, *tape.gradient(loss, [images, kernel])


def switched(model):
    return [unit.kernel.shape for unit in convolutions(model) if unit.method.func is fourier_conv]


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("size", range(1, 9))
def test_it_is_a_convolution_with_the_same_gradients(size, padding):
    rng = np.random.default_rng(size)
    for _ in range(6):
        height, width = rng.integers(size if padding == "valid" else 1, 14, 2)
        images = tf.constant(rng.normal(size=(2, height, width, 3)), tf.float32)
        kernel = tf.constant(rng.normal(size=(size, size, 3, 4)) / size, tf.float32)
        found = with_gradients(lambda x, k: fourier_conv(x, k, padding), images, kernel)
        expected = with_gradients(lambda x, k: tf.nn.conv2d(x, k, 1, padding.upper()), images, kernel)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=3e-4)


def test_bfloat16_is_within_a_hundredth():
    if usable_precision("mixed_bfloat16") == "float32":
        pytest.skip("this processor trains in float32 when asked for bfloat16")
    rng = np.random.default_rng(0)
    images = rng.normal(size=(2, 16, 16, 96)).clip(0)
    kernel = rng.normal(size=(5, 5, 96, 32))
    found = fourier_conv(tf.constant(images, tf.bfloat16), tf.constant(kernel, tf.bfloat16), "same")
    expected = tf.nn.conv2d(images, kernel, 1, "SAME").numpy()
    assert (found.numpy().astype(float) - expected).std() < 0.01 * expected.std()


def test_a_copy_gives_the_same_answers_at_any_size_and_the_original_stays_ordinary(nin):
    copy = fourier_copy(nin, (256, 32, 32, 3), input_shape=(None, None, 3))
    assert switched(copy) == [(5, 5, 96, 192), (3, 3, 192, 192)] and not switched(nin) + switched(keras_nin.fold(copy))
    traced = tf.function(copy, input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    for images in (pixels(3, 32, 32, 3), pixels(2, 24, 19, 3)):
        expected = keras_nin.fold(nin, images.shape[1:])(images)
        np.testing.assert_allclose(traced(images.astype("float32")), expected, atol=1e-5)


def test_pointwise_products_give_the_same_answers(nin):
    copy = keras_nin.fold(nin, (None, None, 3))
    use_products(copy)
    traced = tf.function(copy, input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    images = pixels(3, 32, 32, 3)
    np.testing.assert_allclose(traced(images.astype("float32")), nin(images), atol=1e-5)


def test_groups_are_switched_and_strides_are_not():
    blocks = [keras_nin.layers.MLPConv(256, 5, **shape) for shape in ({"groups": 2}, {"strides": 2})]
    model = keras.Sequential([keras.Input((16, 16, 256)), *blocks])
    images = pixels(2, 16, 16, 256) / 255
    copy = fourier_copy(model, (256, 16, 16, 256))
    assert switched(copy) == [(5, 5, 128, 256)]
    np.testing.assert_allclose(copy(images), model(images), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "batch"), [("nin", (32, 32, 32, 3)), ("fastnin", (64, 32, 32, 3)), ("min", (256, 32, 32, 3))]
)
def test_a_network_that_would_gain_little_is_left_alone(name, batch):
    assert fourier_copy(keras_nin.load_model(name), batch) is None


def test_a_long_prediction_switches_to_a_copy(nin, monkeypatch):
    monkeypatch.setattr(engine, "BATCHES_BEFORE_FOURIER", 2)
    images, predictor = pixels(210, 32, 32, 3), engine.keras_predictor(nin)
    np.testing.assert_allclose(predictor.probabilities(images), nin(images), atol=1e-5)
    [copy] = (backbone.model for backbone in predictor.engine._faster.values())
    assert switched(copy) and not switched(nin)
