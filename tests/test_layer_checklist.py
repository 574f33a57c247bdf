"""What every layer must do. A new layer needs a line in CASES, and nothing more."""

import json

import keras
import numpy as np
import pytest
from conftest import python

from keras_nin import layers, preprocessing

MAPS = (4, 8, 8, 6)
IMAGE = (4, 8, 8, 3)
L2 = keras.regularizers.L2(0.1)
MAX_NORM = keras.constraints.MaxNorm(2)
CASES = {
    "mlpconv": (layers.MLPConv, {"filters": [8, 5, 4], "kernel_regularizer": L2, "kernel_constraint": MAX_NORM}, MAPS),
    "mlpconv-rich": (layers.MLPConv, {"filters": [8, 4], "batch_norm": "offset", "whiten": True, "pool_size": 2}, MAPS),
    "mlpconv-maxout": (layers.MLPConv, {"filters": [4, 3], "pieces": [1, 5], "groups": 2, "strides": 2}, MAPS),
    "mlpconv-skip": (layers.MLPConv, {"filters": [8, 6], "residual": True, "stochastic_depth": 0.1}, MAPS),
    "mlpconv-prelu": (layers.MLPConv, {"filters": [8, 4], "activation": keras.layers.PReLU()}, MAPS),
    "gap": (layers.GlobalAvgPoolClassifier, {"classes": 2, "class_names": ["é", "b"], "map_activation": "elu"}, MAPS),
    "dense": (layers.DenseClassifier, {"classes": 3, "drop_connect": 0.5, "kernel_constraint": MAX_NORM}, (4, 7)),
    "batch_norm": (layers.BatchNorm, {}, MAPS),
    "ceil_pool": (layers.CeilMaxPooling2D, {}, MAPS),
    "drop_connect": (layers.DropConnect, {"units": 5, "activation": "tanh"}, (4, 7)),
    "fractional": (layers.FractionalMaxPooling2D, {}, MAPS),
    "local": (layers.LocallyConnected2D, {"filters": 2, "kernel_size": 3, "strides": 2, "padding": "same"}, MAPS),
    "lrn": (layers.LRN, {"convention": "caffe", "alpha": 0.1}, MAPS),
    "maxout": (layers.Maxout, {"pieces": 3}, MAPS),
    "maxout-dense": (layers.Maxout, {"pieces": 2}, (4, 6)),
    "patch_tokens": (layers.PatchTokens, {}, MAPS),
    "pixels": (layers.Pixels, {"channels": 3, "size": (8, 8), "crop": 0.9}, (4, 8, 8, 1)),
    "stochastic_depth": (layers.StochasticDepth, {"rate": 0.1}, MAPS),
    "gcn": (preprocessing.GlobalContrastNormalization, {"scale": 2.0}, IMAGE),
    "lcn": (preprocessing.LocalContrastNormalization, {"size": 5}, IMAGE),
    "ink": (preprocessing.LightOnDark, {}, IMAGE),
    "jitter": (preprocessing.PCAColorJitter, {}, IMAGE),
    "pca": (preprocessing.PCAWhitening, {"components": 3}, IMAGE),
    "standardize": (preprocessing.Standardize, {"mean": [1.0, 2.0, 3.0], "std": 2.0}, IMAGE),
    "ten_crop": (preprocessing.TenCrop, {"height": 6, "width": 5}, IMAGE),
    "zca": (preprocessing.ZCAWhitening, {}, IMAGE),
}
each_case = pytest.mark.parametrize("case", CASES)
needs_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="uses TensorFlow directly")


def make(case, **extra):
    kind, arguments, shape = CASES[case]
    keras.utils.set_random_seed(0)
    layer = kind(**arguments, **extra)
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    if hasattr(layer, "adapt"):
        layer.adapt(x)
    return layer, x


def as_model(layer, x):
    inputs = keras.Input(x.shape[1:])
    return keras.Model(inputs, layer(inputs))


def test_every_public_layer_has_a_case():
    public = {getattr(module, name) for module in (layers, preprocessing) for name in module.__all__}
    assert public - {layers.Classifier} == {kind for kind, _, _ in CASES.values()}


@each_case
def test_config_round_trip(case):
    layer, x = make(case)
    expected = layer(x)
    copy = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
    copy.build(x.shape)
    copy.set_weights(layer.get_weights())
    assert json.dumps(copy.get_config()) == json.dumps(layer.get_config())
    np.testing.assert_array_equal(copy(x), expected)


@each_case
def test_symbolic_and_eager_calls_agree(case):
    layer, x = make(case)
    model = as_model(layer, x)
    assert model.output_shape == (None, *layer(x).shape[1:]) == (None, *layer(x, training=True).shape[1:])
    np.testing.assert_allclose(model.predict_on_batch(x), layer(x), rtol=1e-4, atol=1e-4)


@needs_tensorflow
@each_case
def test_gradients_reach_the_input_and_every_weight(case):
    import tensorflow as tf

    layer, x = make(case)
    x = tf.Variable(x)
    with tf.GradientTape() as tape:
        y = layer(tf.identity(x), training=True)
        loss = tf.reduce_sum(y * tf.random.stateless_normal(y.shape, (1, 2)))
    for gradient in tape.gradient(loss, [x, *layer.trainable_weights]):
        values = tf.convert_to_tensor(gradient).numpy()
        assert np.isfinite(values).all() and values.any()


@each_case
@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision(case, policy):
    (full, x) = make(case)
    (half, _) = make(case, dtype=policy)
    expected = np.asarray(full(x))
    declared = as_model(half, x).output.dtype
    half.set_weights(full.get_weights())
    assert all(weight.dtype == "float32" for weight in half.weights)
    assert keras.backend.standardize_dtype(half(x).dtype) == declared
    np.testing.assert_allclose(np.asarray(half(x), "float32"), expected, atol=0.03 * np.abs(expected).max())


@each_case
def test_a_frozen_layer_stays_frozen_through_its_config(case):
    layer, x = make(case)
    layer.trainable = False
    assert not as_model(type(layer).from_config(layer.get_config()), x).trainable_weights


def test_reload_in_a_fresh_process(tmp_path):
    for case in CASES:
        layer, x = make(case)
        as_model(layer, x).save(tmp_path / f"{case}.keras")
        np.savez(tmp_path / f"{case}.npz", x=x, y=layer(x))
    code = """
import pathlib, sys, keras, keras_nin, numpy as np
for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
    saved = np.load(path.with_suffix(".npz"))
    np.testing.assert_allclose(keras.saving.load_model(path)(saved["x"]), saved["y"], atol=1e-5)
    print(path.stem)
"""
    assert sorted(python(code, tmp_path).split()) == sorted(CASES)
