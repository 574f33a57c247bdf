"""Other people's networks, whose anatomy is found by following the graph."""

import functools

import keras
import numpy as np
import pytest
from conftest import pixels
from keras import applications
from keras import layers as stock
from numpy.testing import assert_allclose

import keras_nin
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.counting import count_macs
from keras_nin.transfer.head import with_new_head

SHAPE = (64, 64, 3)
NAMES = ["ResNet50", "EfficientNetB0", "MobileNet", "MobileNetV3Small", "ConvNeXtTiny"]


@functools.cache
def application(name, include_top):
    keras.utils.set_random_seed(0)
    top = {"classes": 5} if include_top else {}
    return getattr(applications, name)(include_top=include_top, weights=None, input_shape=SHAPE, **top)


def nested(*parts):
    return keras.Sequential([keras.Input(SHAPE), *parts])


def features_under_a_new_head(model, x):
    new = with_new_head(model, ["a", "b"], SHAPE[:2])
    return np.asarray(keras.Model(new.input, new.layers[-1].input)(x))


def assert_same(found, expected):
    """Untrained networks have outputs of any scale."""
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(("name", "nest"), [("ResNet50", False), ("EfficientNetB0", True), ("MobileNetV3Small", False)])
def test_a_network_without_its_top_keeps_every_layer_and_is_no_classifier(name, nest):
    base, x = application(name, False), pixels(1, *SHAPE)
    assert_same(features_under_a_new_head(nested(base) if nest else base, x), base(x))
    for model in (base, nested(base, stock.GlobalAveragePooling2D())):
        with pytest.raises(ValueError, match="include_top=False"):
            keras_nin.predict(model, x)


@pytest.mark.parametrize("name", NAMES)
def test_a_network_with_its_top_has_its_class_layer_found_and_maps_that_average_to_the_logits(name):
    model, x = application(name, True), pixels(1, *SHAPE)
    class_layer = [layer for layer in model.layers if layer.weights][-1]
    features = np.asarray(keras.Model(model.inputs[0], class_layer.input)(x)).reshape(1, -1)
    kernel = class_layer.kernel.numpy().reshape(-1, 5)
    for candidate in (model, nested(model)):
        backbone = Backbone(candidate)
        assert backbone.class_step.operation is class_layer and backbone.output_kind == "probabilities"
        maps = keras_nin.class_maps(candidate, x)
        assert maps.shape == (1, 2, 2, 5)
        assert_same(maps.mean((1, 2)), features @ kernel)


def test_a_head_of_convolutions_is_replaced_at_its_last_one():
    model, x = application("MobileNetV3Small", True), pixels(1, *SHAPE)
    expected = keras.Model(model.inputs[0], model.get_layer("logits").input)(x)
    assert_same(features_under_a_new_head(model, x), expected)


def test_a_copy_keeps_what_a_normalization_layer_has_learnt():
    model = nested(stock.Normalization(), stock.GlobalAveragePooling2D(), stock.Dense(3))
    model.layers[0].adapt(pixels(9, *SHAPE))
    assert_same(keras_nin.fold(model)(pixels(1, *SHAPE)), model(pixels(1, *SHAPE)))


@pytest.mark.parametrize(
    ("layer", "macs"),
    [
        (stock.DepthwiseConv2D(3, 2, "same", depth_multiplier=2), 32 * 32 * 9 * 6),
        (stock.SeparableConv2D(8, 3, padding="same"), 64 * 64 * (27 + 24)),
        (stock.Conv2DTranspose(4, 2, 2), 64 * 64 * 4 * 12),
        (stock.Dense(7), 64 * 64 * 21),
    ],
)
def test_every_kind_of_convolution_is_counted(layer, macs):
    free = keras.Sequential([keras.Input((None, None, 3)), layer])
    assert count_macs(nested(free)) == macs


def test_mobilenets_count_is_its_papers():
    model = applications.MobileNet(weights=None, input_shape=(224, 224, 3))
    assert round(count_macs(model) / 1e6) == 569


ENDINGS = {
    "linear after softmax": lambda: [stock.Dense(3, "softmax"), stock.Activation("linear", dtype="float32")],
    "linear after logits": lambda: [stock.Dense(3), stock.Activation("linear")],
    "softmax layer": lambda: [stock.Dense(3), stock.Softmax(), stock.Identity()],
    "log softmax": lambda: [stock.Dense(3, "log_softmax")],
    "lambda": lambda: [stock.Dense(3), stock.Lambda(keras.ops.softmax)],
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_softmax_is_applied_exactly_once(ending):
    model, x = nested(stock.Rescaling(0.02), stock.GlobalMaxPooling2D(), *ENDINGS[ending]()), pixels(1, *SHAPE)
    expected = np.exp(0.02 * x.max((1, 2)) @ model.get_weights()[0])[0]
    assert dict(keras_nin.predict(model, x)[0]) == pytest.approx(
        dict(zip("012", expected / expected.sum(), strict=True)), abs=1e-5
    )


def test_a_stock_nin_has_its_class_layer_before_the_pooling():
    body = [stock.Conv2D(4, 3, activation="relu"), stock.Conv2D(3, 1)]
    model, x = nested(*body, stock.GlobalAveragePooling2D(), stock.Softmax()), pixels(1, *SHAPE) / 2
    assert_same(keras_nin.class_maps(model, x), nested(*body)(x))
    assert_same(features_under_a_new_head(model, x), body[0](x))


def test_an_ensemble_predicts_but_has_no_one_place_for_a_new_head():
    source = keras.Input(SHAPE)
    members = [keras_nin.NIN(weights=None, width=0.1, input_shape=SHAPE, class_names=["x", "y"], name=x) for x in "ab"]
    model, x = keras.Model(source, stock.Average()([member(source) for member in members])), pixels(1, *SHAPE)
    assert dict(keras_nin.predict(model, x)[0]) == pytest.approx(dict(zip("xy", model(x).numpy()[0], strict=True)))
    with pytest.raises(ValueError, match="no single layer makes its class scores"):
        with_new_head(model, ["a", "b"], SHAPE[:2])


def test_fine_tuning_another_network_from_end_to_end(folder):
    base = keras.Sequential([keras.Input(SHAPE), stock.Rescaling(1 / 128, -1), stock.SeparableConv2D(16, 3, 4)])
    base = nested(base, stock.BatchNormalization(), stock.ReLU())
    assert keras_nin.finetune(base, folder, epochs=2, image_size=32, verbose=False).report["accuracy"] > 0.9
