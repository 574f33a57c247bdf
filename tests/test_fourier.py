import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import pixels

import keras_nin
from keras_nin.models.fourier import fourier_conv, use_fourier
from keras_nin.models.inspection import convolutions
from keras_nin.models.running import outputs_of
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


def test_a_switched_network_gives_the_same_answers_at_any_size_and_its_copies_are_ordinary():
    model = keras_nin.NIN(weights="cifar10", input_shape=(None, None, 3))
    batches = [pixels(3, 32, 32, 3), pixels(2, 24, 19, 3)]
    expected = [model(images) for images in batches]
    use_fourier(model, (256, 32, 32, 3))
    assert switched(model) == [(5, 5, 96, 192), (3, 3, 192, 192)] and not switched(keras_nin.fold(model))
    traced = tf.function(model, input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    for images, answers in zip(batches, expected, strict=True):
        np.testing.assert_allclose(traced(images.astype("float32")), answers, atol=1e-5)


def test_groups_are_switched_and_strides_are_not():
    blocks = [keras_nin.layers.MLPConv(192, 5, **shape) for shape in ({"strides": 2}, {"groups": 2})]
    model = keras.Sequential([keras.Input((16, 16, 128)), *blocks])
    images = pixels(2, 16, 16, 128) / 255
    expected = model(images)
    use_fourier(model, (64, 16, 16, 128))
    assert switched(model) == [(5, 5, 96, 192)]
    np.testing.assert_allclose(model(images), expected, atol=1e-4)


def test_a_few_large_maps_are_left_alone():
    model = keras_nin.FastNIN(weights=None, input_shape=(None, None, 3))
    use_fourier(model, (8, 512, 512, 3))
    assert not switched(model)


def test_prediction_follows_the_weights_and_leaves_the_model_as_it_was(monkeypatch):
    shapes = []

    def spy(images, kernel, padding):
        shapes.append(kernel.shape)
        return fourier_conv(images, kernel, padding)

    monkeypatch.setattr(keras_nin.models.fourier, "fourier_conv", spy)
    model = keras_nin.NIN(weights="cifar10")
    images = pixels(100, 32, 32, 3)
    for _ in range(2):
        np.testing.assert_allclose(outputs_of(model, images), model(images), atol=1e-5)
        model.set_weights([weight * 0.9 for weight in model.get_weights()])
    assert shapes == [(5, 5, 96, 192), (3, 3, 192, 192)]
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
