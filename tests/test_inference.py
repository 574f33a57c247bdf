import shutil
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
from conftest import COLOURS, pixels, real_dataset
from numpy.testing import assert_allclose
from PIL import Image

import keras_nin
from keras_nin import SAMPLE_IMAGE
from keras_nin_lite import captions
from keras_nin_lite.confusion import plot_confusion
from keras_nin_lite.drawing import evidence_box
from keras_nin_lite.metrics import report, score
from keras_nin_lite.pictures.frame import Frame


def users_model(*head, size=32):
    base = keras_nin.NIN(include_top=False, input_shape=(size, size, 3))
    return keras.Sequential([keras.Input((size, size, 3)), base, keras.layers.GlobalAveragePooling2D(), *head])


def test_predict_equals_the_three_lines_for_every_kind_of_input(nin):
    image = keras_nin.load_image(SAMPLE_IMAGE, nin)
    [expected] = keras_nin.decode_predictions(nin.predict(image[None], verbose=0), nin, top=3)
    whole = Image.open(SAMPLE_IMAGE)
    kinds = [str(SAMPLE_IMAGE), image, image[None].astype("float64"), whole, np.asarray(whole), [[SAMPLE_IMAGE]]]
    found = keras_nin.predict(nin, kinds, top=3)
    assert len(found) == len(kinds) and all(dict(x) == pytest.approx(dict(expected), abs=1e-2) for x in found)
    assert dict(found[0]) == pytest.approx(dict(expected), abs=1e-5)


def test_a_free_size_model_reads_files_at_its_own_size_and_arrays_as_they_are():
    model = keras_nin.NIN(input_shape=(None, None, 3))
    assert keras_nin.load_image(SAMPLE_IMAGE, model).shape == (32, 32, 3)
    assert keras_nin.class_maps(model, pixels(2, 48, 64, 3)).shape == (2, 12, 16, 10)


def test_pixels_scaled_to_one_are_refused(nin):
    with pytest.raises(ValueError, match="Multiply them by 255"):
        keras_nin.predict(nin, pixels(32, 32, 3) / 255)


def test_one_bad_file_does_not_lose_the_others(nin, tmp_path):
    with pytest.warns(UserWarning, match="absent.jpg"):
        first, bad, last = keras_nin.predict(nin, [SAMPLE_IMAGE, tmp_path / "absent.jpg", SAMPLE_IMAGE])
    assert bad == [] and first == last != []
    with pytest.raises(ValueError, match="No such file"):
        keras_nin.predict(nin, [tmp_path / "absent.jpg"])


@pytest.mark.parametrize(("units", "activation"), [(3, "softmax"), (3, None), (1, "sigmoid"), (1, None)])
def test_users_models_give_probabilities_and_maps(units, activation):
    model = users_model(keras.layers.Dropout(0.5), dense := keras.layers.Dense(units, activation))
    x = pixels(1, 32, 32, 3)
    count = max(units, 2)
    logits = np.asarray(model.layers[0](x)).mean((1, 2)) @ dense.kernel.numpy() + dense.bias.numpy()
    logits = np.append(logits, np.zeros(count - units))[:: 1 if units > 1 else -1]
    expected = np.exp(logits) / np.exp(logits).sum()
    assert dict(keras_nin.predict(model, x)[0]) == pytest.approx({str(i): p for i, p in enumerate(expected)}, abs=1e-5)
    assert keras_nin.predict(model, x, class_names=list("abc")[:count])[0][0][0] == "abc"[expected.argmax()]
    assert_allclose(keras.ops.softmax(keras_nin.class_maps(model, x).mean((1, 2)))[0], expected, atol=1e-5)


@pytest.mark.parametrize("pooling", [None, "avg"])
def test_a_headless_model_is_refused(pooling):
    with pytest.raises(ValueError, match="include_top=False"):
        keras_nin.predict(keras_nin.NIN(include_top=False, pooling=pooling), SAMPLE_IMAGE)


def test_scores():
    found = score(np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]), np.array([0, 1, 1, 1]))
    loss = -np.log([0.9, 0.1, 0.7, 0.7]).mean()
    assert found == pytest.approx({"accuracy": 0.75, "top5_accuracy": 1, "loss": loss, "calibration_error": 0.35})


def test_evaluate_matches_classes_by_name(run, folder, tmp_path):
    whole = keras_nin.evaluate(run, folder)
    assert whole["split"] == "test" and whole["accuracy"] == np.trace(whole["confusion"]) / 30 > 0.9
    shutil.copytree(folder / "test/red", tmp_path / "red")
    assert keras_nin.evaluate(run, tmp_path)["per_class_accuracy"] == {"red": whole["per_class_accuracy"]["red"]}
    with pytest.raises(ValueError, match=r"has the classes \['red'\], which nin_cifar10 does not"):
        keras_nin.evaluate("nin:cifar10", tmp_path)


def numbered_folders(root):
    """Eleven classes of one grey each, and a model that reads them in the order that Keras gives the folders."""
    for number in range(11):
        (root / str(number)).mkdir(parents=True)
        for index in range(2):
            Image.fromarray(20 * number + pixels(8, 8, 3, seed=index) // 64).save(root / f"{number}/{index}.png")
    greys = np.array(
        [20.0 * int(name) for name in keras.utils.image_dataset_from_directory(root, verbose=False).class_names]
    )
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(11)])
    model.set_weights([np.tile(greys / 3, (3, 1)) / 10, -(greys**2) / 20])
    return model


def test_a_plain_keras_model_is_read_in_keras_order_by_evaluate_and_by_train(tmp_path):
    model = numbered_folders(tmp_path / "data")
    assert keras_nin.evaluate(model, tmp_path / "data")["accuracy"] == 1
    keras_nin.train(model, tmp_path / "data", tmp_path / "run", epochs=1, learning_rate=1e-9, verbose=False)
    assert keras_nin.predict(tmp_path / "run", tmp_path / "data/10/0.png")[0][0][0] == "10"
    shutil.rmtree(tmp_path / "data/3")
    assert keras_nin.evaluate(model, tmp_path / "data")["accuracy"] == 1


def test_names_that_no_font_has_are_drawn_as_numbers_with_a_key(nin, tmp_path, monkeypatch):
    monkeypatch.setattr(captions, "system_fonts", list)
    names = ["é", "犬", "鳥", "猫", *"efghij"]
    assert captions.captions_for(names).texts[:4] == ["é", "#2", "#3", "#4"]
    assert keras_nin.explain(nin, SAMPLE_IMAGE, class_names=names).key == {"#4": "猫"}
    scores = report(np.eye(2), np.arange(2), ["고양이", "dog"])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Matplotlib warns of each box.
        assert plot_confusion(scores, tmp_path / "c.png") == {"#1": "고양이"}


def test_a_system_font_that_has_the_names_is_used(monkeypatch):
    import matplotlib

    fonts = [Path(matplotlib.get_data_path(), "fonts/ttf", name) for name in ("cmr10.ttf", "STIXGeneral.ttf")]
    monkeypatch.setattr(captions, "system_fonts", lambda: fonts)
    assert captions.captions_for(["\u306e", "cat"]) == captions.Captions(fonts[1], ["\u306e", "cat"], {})


def test_a_live_models_answers_follow_its_weights_and_it_is_left_as_it_was():
    model = keras_nin.NIN(weights=None, width=0.1, classes=2)
    nodes = [len(layer._inbound_nodes) for layer in model.layers]
    for winner in (0, 1):
        model.layers[-1].weights[1].assign(100 * np.eye(2)[winner])
        assert (
            keras_nin.predict(model, SAMPLE_IMAGE)[0][0][0]
            == keras_nin.explain(model, SAMPLE_IMAGE).label
            == str(winner)
        )
    assert [len(layer._inbound_nodes) for layer in model.layers] == nodes


def test_views_and_ensembles_average_probabilities(folder):
    keras.utils.set_random_seed(0)
    first, second = (keras_nin.NIN(weights=None, width=0.1, class_names=x) for x in (list(COLOURS), [*COLOURS][::-1]))
    test, wide = (keras_nin.load_dataset(folder).split("test", Frame((side, side))) for side in (32, 37))
    x = test.images()
    crops = keras_nin.preprocessing.TenCrop(32)(wide.images())
    cases = [
        (first, "mirror", (first(x) + first(x[:, :, ::-1])) / 2),
        (first, "ten_crop", sum(first(crops[:, index]) for index in range(10)) / 10),
        ([first, second], "one", (first(x) + second(x)[:, ::-1]) / 2),
    ]
    for model, views, expected in cases:
        loss = -np.log(np.asarray(expected)[np.arange(30), test.labels]).mean()
        assert keras_nin.evaluate(model, folder, views=views)["loss"] == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("family", [keras_nin.NIN, keras_nin.FastNIN, keras_nin.MIN, keras_nin.ConvNet])
def test_class_maps_average_to_the_logits(family):
    head = {"head": "gap"} if family is keras_nin.ConvNet else {}
    model = family(weights=None, width=0.1, classifier_activation=None, **head)
    x = pixels(2, 32, 32, 3)
    assert_allclose(keras_nin.class_maps(model, x).mean((1, 2)), model(x), atol=1e-4)


def test_a_dense_head_has_no_class_maps():
    with pytest.raises(ValueError, match="fully connected head"):
        keras_nin.class_maps(keras_nin.NIN(weights=None, width=0.1, head="fc"), SAMPLE_IMAGE)


@pytest.mark.parametrize("name", ["nin:cifar10", "fastnin:cifar10"])
def test_class_maps_locate_a_pasted_image(name):
    images, labels = next(real_dataset("cifar10").split("test", Frame((32, 32))).batches(250))
    corners = np.random.default_rng(0).integers(0, 65, (250, 2))
    canvas = np.full((250, 96, 96, 3), 128, "uint8")
    for sheet, image, (top, left) in zip(canvas, images, corners, strict=True):
        sheet[top : top + 32, left : left + 32] = image
    maps = keras_nin.class_maps(keras_nin.fold(name, (96, 96, 3)), canvas)[np.arange(250), ..., labels]
    peaks = (
        (np.column_stack(np.unravel_index(maps.reshape(250, -1).argmax(1), maps.shape[1:])) + 0.5) * 96 / len(maps[0])
    )
    share = ((peaks >= corners) & (peaks <= corners + 32)).all(1).mean()
    print(f"{name}: {share:.1%} of peaks fall on the image")
    assert share >= 0.9


def test_the_box_is_round_the_highest_region_alone():
    heat = np.zeros((8, 8))
    heat[1:3, 4:7] = 1
    heat[6, 0] = 0.8
    assert_allclose(evidence_box(heat, (80, 80)), (40, 10, 70, 30), atol=2)
