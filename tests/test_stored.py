"""What earlier releases wrote must keep opening. Never regenerate the files in stored/."""

import shutil

import keras
import numpy as np
import pytest
from conftest import ROOT, TINY

import keras_nin

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.keras")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_models_give_their_saved_answers(path):
    saved = np.load(path.with_suffix(".npz"))
    for model in (keras.saving.load_model(path), getattr(keras_nin, path.stem)(weights=path)):
        np.testing.assert_allclose(model(saved["x"]), saved["y"], atol=1e-5)


def test_an_interrupted_run_goes_on(folder, tmp_path):
    shutil.copytree(STORED / "0.1.0/interrupted", tmp_path / "run")
    before = keras_nin.training.run_folder.read_json(tmp_path / "run/history.json")["seconds"]
    seconds = keras_nin.train("nin", folder, tmp_path / "run", **TINY).history.history["seconds"]
    assert len(seconds) == 2 and seconds[:1] == before


def test_an_interrupted_search_goes_on(folder, tmp_path):
    pytest.importorskip("keras_tuner")
    out = shutil.copytree(STORED / "0.1.0/search", tmp_path / "search")
    first = (out / "tuner/trial_0/trial.json").read_bytes()
    keras_nin.tune("nin", folder, out, trials=2, **{**TINY, "epochs": 1, "rich": False, "small_share": 0.0})
    assert len((out / "trials.csv").read_text().splitlines()) == 3
    assert (out / "tuner/trial_0/trial.json").read_bytes() == first
