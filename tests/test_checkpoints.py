import dataclasses
import runpy
import shlex

import numpy as np
import pytest
from conftest import ROOT, real_dataset
from PIL import Image

import keras_nin
from keras_nin.models.inspection import count_macs, weights_digest
from keras_nin.zoo.checkpoints import weights_folder
from keras_nin_cli import make_parser

each_record = pytest.mark.parametrize("record", keras_nin.list_weights(), ids=lambda record: record.id)


@each_record
def test_a_record_describes_its_weights(record):
    model = keras_nin.load_model(record.id)
    assert (model.count_params(), count_macs(model)) == (record.parameters, record.macs)
    assert list(model.input_shape[1:]) == record.input_shape and model.layers[-1].class_names == record.class_names
    assert record.digests[-1] == weights_digest(model)
    assert {weight.name for weight in model.weights} == {"kernel", "bias"}
    commands = [make_parser().parse_args(shlex.split(part)[1:]) for part in record.command.split(" && ")]
    assert {(command.command, command.data) for command in commands} == {("train", record.dataset)}
    assert [command.model for command in commands[1:]] == [command.out for command in commands[:-1]]
    assert keras_nin.Recipe.load(record.path(".json")).seed == record.seed


@each_record
def test_the_recorded_accuracy_is_reproduced(record):
    report = keras_nin.evaluate(record.id, real_dataset(record.dataset))
    assert (report["split"], report["images"]) == ("test", 10_000)
    assert report["accuracy"] == pytest.approx(record.test_accuracy, abs=3e-4)
    assert report["calibration_error"] == pytest.approx(record.calibration_error, abs=1e-3)


def test_nin_beats_the_paper():
    errors = {record.name: 1 - record.test_accuracy for record in keras_nin.list_weights("nin")}
    assert all(error < {"cifar10": 0.088, "cifar100": 0.3568, "mnist": 0.0047}[name] for name, error in errors.items())


def test_changed_weights_are_refused():
    with pytest.raises(ValueError, match="does not match its recorded SHA-256"):
        dataclasses.replace(keras_nin.list_weights()[0], sha256="0" * 64).arrays()


def test_the_weights_stay_small():
    assert sum(path.stat().st_size for path in weights_folder().glob("*.*")) < 40e6


def test_the_table_in_the_docs_comes_from_the_records():
    tool = runpy.run_path(str(ROOT / "tools/publish_checkpoint.py"))
    assert tool["table"]() in (ROOT / "docs/models.md").read_text()


@pytest.mark.parametrize("family", [keras_nin.NIN, keras_nin.MIN, keras_nin.MaxoutNet])
def test_photographed_digits_are_read(family, tmp_path):
    model = family(weights="mnist")
    images, labels = next(real_dataset("mnist").batches("test", keras_nin.data.images.Frame((28, 28), 1)))
    for index, digit in enumerate(images[:100] / 255):
        photo = np.array([170, 160, 150]) - 110 * digit + np.linspace(-8, 8, 28)[:, None]
        Image.fromarray(photo.astype("uint8")).resize((280, 280)).save(tmp_path / f"{index}.jpg")
    found = [int(ranking[0][0]) for ranking in keras_nin.predict(model, tmp_path)]
    assert (found == labels[:100]).mean() >= 0.97
