import keras
import numpy as np
import pytest
from conftest import COLOURS, flat, interrupted_after_an_epoch, write_pictures

import keras_nin
from keras_nin.training import trainer
from keras_nin.transfer import timing
from keras_nin.transfer.head import logistic_regression, with_new_head
from keras_nin_lite.files import read_json

QUICK = {"epochs": 1, "image_size": 16, "verbose": False}


def test_the_command_gives_a_model_that_every_door_opens(cli, folder, tmp_path):
    status, [report], _ = cli(
        "finetune", "--data", folder, "--out", tmp_path, "--epochs", 2, "--image-size", 32, "--json"
    )
    assert status == 0 and report["split"] == "test" and report["accuracy"] > 0.9
    assert list(report["per_class_accuracy"]) == list(COLOURS) and (tmp_path / "confusion.png").exists()
    for model in (keras.saving.load_model(report["model"]), keras_nin.FastNIN(weights=report["model"])):
        assert keras_nin.explain(model, folder / "test/red/0.png").label == "red"


def test_the_head_alone_is_kept_when_training_does_harm(nin, tmp_path):
    data = write_pictures(tmp_path / "data", 20, {"cyan": (0, 220, 220), "pink": (250, 100, 180)})
    model = keras_nin.finetune(nin, data, tmp_path / "out", learning_rate=50.0, weight_decay=0.0, solver="cg", **QUICK)
    assert read_json(tmp_path / "out/result.json")["kept"] == "start"
    assert model.report["split"] == "validation" and model.report["accuracy"] == 1


def test_the_head_is_saved_at_once_and_an_interruption_keeps_the_best_so_far(run, folder, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    settings = {**QUICK, "epochs": 3}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "fit", interrupt)
        keras_nin.finetune(run, folder, tmp_path, **settings)
    head_only = keras_nin.load_model(tmp_path)
    assert keras_nin.evaluate(head_only, folder)["accuracy"] > 0.9
    picture = folder / "test/red/0.png"
    assert keras_nin.predict(head_only, picture)[0].familiar is not None
    for head_leads in (True, False):
        monkeypatch.setattr(trainer, "_leads", lambda *arguments, answer=head_leads: answer)
        with interrupted_after_an_epoch():
            keras_nin.finetune(run, folder, tmp_path, **settings)
        assert np.array_equal(flat(keras_nin.load_model(tmp_path)), flat(head_only)) == head_leads
        assert keras_nin.predict(tmp_path, picture)[0].familiar is not None


def test_minutes_set_the_epochs_once(run, folder, tmp_path, monkeypatch):
    measure, settings = timing._step_seconds, {"minutes": 0.5, "small_share": 0.0, "verbose": False, "image_size": 16}
    monkeypatch.setattr(timing, "_step_seconds", lambda *arguments: 3.0 * (measure(*arguments) > 0))
    with interrupted_after_an_epoch():
        keras_nin.finetune(run, folder, tmp_path, **settings)
    monkeypatch.setattr(timing, "_step_seconds", lambda *arguments: 0.1)
    assert len(keras_nin.finetune(run, folder, tmp_path, **settings).history.history["loss"]) == 3
    with pytest.raises(ValueError, match=r"minutes was 0\.5, now 9"):
        keras_nin.finetune(run, folder, tmp_path, **{**settings, "minutes": 9})


def test_frozen_layers_keep_their_weights_and_thaw_in_the_saved_model(run, folder):
    start, tuned = keras_nin.load_model(run), keras_nin.train(run, folder, frozen=1, epochs=1, verbose=False)
    same = [np.array_equal(flat(start.get_layer(x)), flat(tuned.get_layer(x))) for x in ("mlpconv1", "mlpconv2")]
    assert same == [True, False] and not tuned.non_trainable_weights


def test_a_run_of_the_earlier_default_goes_on_from_its_own_model(folder, tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1, "model": "weights 0 and a new head", "recipe": {}}')
    with pytest.raises(ValueError, match="now 'weights fastnin:cifar100 and a new head'"):
        keras_nin.finetune(data=folder, out=tmp_path, **QUICK)


def test_a_bad_test_picture_is_named_before_training(run, tmp_path):
    for split in ("train", "test"):
        write_pictures(tmp_path / "data" / split, 3)
    (tmp_path / "data/test/red/bad.jpg").touch()
    with pytest.raises(ValueError, match=r"bad\.jpg"):
        keras_nin.finetune(run, tmp_path / "data", tmp_path / "out", **QUICK)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["NIN", "MIN", "MaxoutNet", "ConvNet", "headless", "nested"])
def test_any_model_takes_a_new_head(name):
    if name in ("headless", "nested"):
        model = keras_nin.NIN(weights=None, width=0.1, include_top=False, pooling="avg")
        if name == "nested":
            model = keras.Sequential([keras.Input((32, 32, 3)), model, keras.layers.Dense(5), keras.layers.Softmax()])
    else:
        model = getattr(keras_nin, name)(weights=None, width=0.1)
    new = with_new_head(model, ["x", "y"], model.input_shape[1:3])
    assert {label for label, _ in keras_nin.predict(new, np.zeros((1, *model.input_shape[1:])))[0]} == {"x", "y"}
    assert len(new.weights) == len(keras_nin.fold(model).weights) + 2 * (name == "headless")


def test_balancing_puts_the_boundary_midway_and_the_solvers_agree():
    labels = np.repeat([0, 1], [1900, 100])
    features = np.random.default_rng(0).normal(10 + 2.0 * labels)[:, None]

    def boundary(balance, solver):
        kernel, bias = logistic_regression(features, labels, 2, balance, solver)
        return -np.diff(bias).item() / np.diff(kernel).item()

    assert boundary(True, "lbfgs") == pytest.approx(11, abs=0.15) and boundary(False, "lbfgs") > 12
    assert boundary(True, "cg") == pytest.approx(boundary(True, "lbfgs"), abs=0.01)


def test_being_surer_of_a_few_pictures_does_not_beat_the_trained_network():
    labels = np.arange(5)
    sure, modest, wrong = 0.95 * np.eye(5) + 0.01, 0.75 * np.eye(5) + 0.05, np.full((5, 5), 0.2)
    assert not trainer._leads(sure, modest, labels) and trainer._leads(modest, wrong, labels)
