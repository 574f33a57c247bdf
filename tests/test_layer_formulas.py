"""Each layer against an independent formula."""

import itertools
import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from keras_nin import layers


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def randomised(layer, x):
    layer(x)
    layer.set_weights([normal(*weight.shape, seed=seed) for seed, weight in enumerate(layer.weights)])
    return layer


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_mlpconv_is_a_perceptron_on_each_patch(depth):
    x = normal(2, 6, 7, 3)
    layer = randomised(layers.MLPConv([5] * depth, 3, padding="valid"), x)
    y = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3).reshape(2, 4, 5, 27)
    weights = layer.get_weights()
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        y = np.maximum(y @ kernel.reshape(-1, 5) + bias, 0)
    assert_allclose(layer(x), y, atol=1e-3)


@pytest.mark.parametrize(("pieces", "groups"), [(2, 1), (5, 1), (4, 2)])
def test_a_maxout_mlpconv_equals_the_stock_layers(pieces, groups):
    x = normal(32, 6, 7, 4)
    ours = layers.MLPConv(3, 3, groups=groups, pieces=pieces, batch_norm=True)
    convolution = keras.layers.Conv2D(3 * pieces, 3, padding="same", groups=groups)
    stock = keras.Sequential([convolution, keras.layers.BatchNormalization(momentum=0.8, epsilon=1e-4)])
    ours(x), stock(x)
    weights = [np.abs(normal(*weight.shape, seed=seed)) for seed, weight in enumerate(ours.weights)]
    ours.set_weights(weights), stock.set_weights(weights)
    for training in (True, False):
        expected = stock(x, training=training).numpy().reshape(32, 6, 7, 3, pieces).max(-1)
        assert_allclose(ours(x, training=training), expected, rtol=2e-3, atol=2e-3)


def test_mlpconv_convolutions_of_one_shape_start_differently():
    layer = layers.MLPConv([4, 4, 4], 1)
    layer(normal(1, 2, 2, 4))
    assert not np.allclose(layer.convolutions[1].kernel, layer.convolutions[2].kernel)


def test_groups_equal_the_stock_layer():
    x = normal(2, 6, 6, 4)
    ours = randomised(layers.MLPConv(6, 3, groups=2, activation=None), x)
    assert_allclose(ours(x), randomised(keras.layers.Conv2D(6, 3, padding="same", groups=2), x)(x), atol=1e-4)


@pytest.mark.parametrize(
    "arguments", [{"filters": []}, {"filters": [4, 0]}, {"filters": 4, "padding": "full"}, {"filters": 4, "pieces": 0}]
)
def test_mlpconv_refuses_bad_arguments(arguments):
    with pytest.raises(ValueError, match="Received"):
        layers.MLPConv(**arguments)


def test_classifier_is_the_softmax_of_the_mean_of_its_maps():
    x = normal(2, 5, 4, 6)
    layer = randomised(layers.GlobalAvgPoolClassifier(3, map_activation="relu"), x)
    kernel, bias = layer.get_weights()
    maps = np.maximum(x @ kernel[0, 0] + bias, 0)
    scores = np.exp(maps.mean((1, 2)))
    assert_allclose(layer.class_maps(x), maps, atol=1e-5)
    assert_allclose(layer(x), scores / scores.sum(1, keepdims=True), atol=1e-5)


def test_batch_norm_equals_the_stock_layer():
    x = 3 * normal(32, 8, 8, 4) + 1
    ours = layers.BatchNorm()
    stock = keras.layers.BatchNormalization(momentum=0.8, epsilon=1e-4)
    for training in (True, False):
        assert_allclose(ours(x, training=training), stock(x, training=training), rtol=1e-3, atol=1e-3)
    ours.trainable = False
    before = ours.moving_mean.numpy()
    ours(x, training=True)
    assert_array_equal(ours.moving_mean, before)


@pytest.mark.parametrize(("shape", "pieces"), [((3, 10), 5), ((2, 3, 4, 6), 2), ((2, 3, 4, 12), 4), ((2, 3), 1)])
def test_maxout_takes_adjacent_channels(shape, pieces):
    x = normal(*shape)
    expected = np.max([x[..., piece::pieces] for piece in range(pieces)], axis=0)
    assert_array_equal(layers.Maxout(pieces)(x), expected)


@pytest.mark.parametrize(
    ("convention", "c", "beta"), [("paper", 0.2, 0.75), ("caffe", 0.04, 0.75), ("paper", 0.2, 0.4)]
)
def test_lrn_equals_tensorflows(convention, c, beta):
    x = 5 * normal(2, 3, 3, 16)
    layer = layers.LRN(5, 2.0, 0.2, beta, convention)
    assert_allclose(layer(x), tf.nn.local_response_normalization(x, 2, 2.0, c, beta), rtol=1e-4)


@pytest.mark.parametrize(("size", "step", "padding"), list(itertools.product((2, 3), (1, 2), ("same", "valid"))))
def test_locally_connected_uses_each_positions_own_kernel(size, step, padding):
    x = normal(2, 5, 6, 3)
    layer = randomised(layers.LocallyConnected2D(4, size, step, padding), x)
    kernels, biases = layer.get_weights()
    y = layer(x).numpy()
    for position, (row, column) in enumerate(np.ndindex(y.shape[1:3])):
        shared = tf.nn.conv2d(x, kernels[position].reshape(size, size, 3, 4), step, padding.upper())
        assert_allclose(y[:, row, column], shared[:, row, column] + biases[row, column], atol=1e-4)


@pytest.mark.parametrize(("side", "size"), list(itertools.product((9, 16, 33), (2, 3, 4))))
def test_ceil_pooling_clips_its_last_window(side, size):
    x = -np.abs(normal(1, side, side, 2))
    count = math.ceil((side - size) / 2) + 1
    expected = [[x[0, 2 * i :, 2 * j :][:size, :size].max((0, 1)) for j in range(count)] for i in range(count)]
    layer = layers.CeilMaxPooling2D(size, 2)
    free = tf.function(layer, input_signature=[tf.TensorSpec((1, None, None, 2))])
    assert_array_equal(layer(x)[0], expected)
    assert_array_equal(free(x)[0], expected)


@pytest.mark.parametrize(("side", "ratio"), list(itertools.product((5, 12, 31), (1.2, 1.5, 2))))
def test_fractional_pooling_steps_by_one_or_two_from_edge_to_edge(side, ratio):
    ramp = np.broadcast_to(np.arange(side, dtype="float32")[:, None, None], (1, side, side, 1))
    layer = layers.FractionalMaxPooling2D(ratio, seed=0)
    for training in (False, True, True, True):
        ends = layer(ramp, training=training).numpy()[0, :, 0, 0]
        assert (ends[0], ends[-1]) == (1, side - 1) and set(np.diff(ends)) <= {1, 2}


def test_drop_connect_drops_weights_and_keeps_the_mean():
    layer = layers.DropConnect(200, 0.25, kernel_initializer="ones", seed=0)
    dropped = layer(np.eye(50), training=True).numpy()
    assert_allclose(np.unique(dropped), [0, 4 / 3])
    assert abs(dropped.mean() - 1) < 0.03 and (layer(np.eye(50)).numpy() == 1).all()


def test_stochastic_depth_drops_whole_images():
    y = layers.StochasticDepth(0.2, seed=0)(np.ones((2000, 2, 2, 1)), training=True).numpy().reshape(2000, 4)
    assert_allclose(np.unique(y, axis=0), [[0] * 4, [1.25] * 4])
    assert abs(y.mean() - 1) < 0.05
