"""Whatever precision a run ends up in, its gradients are right."""

import numpy as np
import pytest
import tensorflow as tf
from conftest import ROOT, python

from keras_nin import layers
from keras_nin.training.hardware import usable_precision


def gradients(precision):
    maps = np.random.default_rng(0).random((64, 16, 16, 8), "float32")
    layer = layers.MLPConv([8, 8], 3, activation=None, kernel_initializer="ones", dtype=precision)
    with tf.GradientTape() as tape:
        loss = 100 * tf.reduce_mean(tf.cast(layer(maps), tf.float32))
    return tape.gradient(loss, layer.trainable_weights)


@pytest.mark.parametrize("asked", ["mixed_bfloat16", "mixed_float16"])
def test_gradients_over_a_real_batch_are_those_of_float32(asked):
    for found, expected in zip(gradients(usable_precision(asked)), gradients("float32"), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0.03)


def test_the_same_holds_with_the_kernels_of_a_processor_without_half_precision():
    code = "import sys, pytest; sys.exit(pytest.main(['-q', '-n0', '-k', 'real_batch', sys.argv[1]]))"
    assert "2 passed" in python(code, ROOT / "tests/test_precision.py", TF_ENABLE_ONEDNN_OPTS="0")
