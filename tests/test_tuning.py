import csv
import os
import shutil
import socket
import subprocess
import sys
import threading

import keras
import pytest
from conftest import ROOT, TINY

import keras_nin
from keras_nin.tuning.trials import ranked_trials
from keras_nin_lite.files import read_json

keras_tuner = pytest.importorskip("keras_tuner")
QUICK = {**TINY, "epochs": 1, "rich": False, "small_share": 0.0}


def trials_in(folder):
    return list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))


def test_a_search_follows_the_papers_protocol_and_resumes(folder, tmp_path, monkeypatch):
    fit = keras_nin.HyperNIN.fit
    fitted = []

    def fit_until_the_second(self, *args, **kwargs):
        fitted.append(1)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit(self, *args, **kwargs)

    monkeypatch.setattr(keras_nin.HyperNIN, "fit", fit_until_the_second)
    search = {**TINY, "trials": 2, "also": ["dropout", "learning_rate"], "replicas": 2}
    with pytest.raises(KeyboardInterrupt):
        keras_nin.tune("nin", folder, tmp_path, **search)
    model = keras_nin.tune("nin", folder, tmp_path, **search)

    best, other = trials_in(tmp_path)
    assert len(fitted) == 3 and float(best["val_accuracy"]) >= float(other["val_accuracy"])
    recipe = keras_nin.Recipe.load(tmp_path / "recipe.json")
    sizes = [int(best[f"kernel_size_{n}"]) for n in (1, 2, 3)]
    assert (recipe.weight_decay, recipe.validation) == (float(best["weight_decay"]), 0)
    assert [model.get_layer(f"mlpconv{n}").kernel_size for n in (1, 2, 3)] == sizes == recipe.options["kernel_sizes"]
    assert read_json(tmp_path / "final/run.json")["data"].startswith("120 images")
    assert read_json(tmp_path / "result.json")["test_accuracy"] == keras_nin.evaluate(tmp_path, folder)["accuracy"]
    # `train` takes the winning recipe as the very run that is already there.
    keras_nin.train("nin", folder, tmp_path / "final", tmp_path / "recipe.json")
    with pytest.raises(ValueError, match="search was 'bayesian', now 'random'"):
        keras_nin.tune("nin", folder, tmp_path, search="random", **search)


def test_hyperband_gives_the_better_trials_more_epochs(folder, tmp_path):
    keras_nin.tune("nin", folder, tmp_path, search="hyperband", trials=4, **{**QUICK, "epochs": 3})
    assert sorted(row["epochs"] for row in trials_in(tmp_path)) == ["1", "1", "1", "3"]


def test_the_hypermodel_works_in_a_stock_tuner(folder, tmp_path):
    settings = {name: value for name, value in QUICK.items() if name != "verbose"}
    tuner = keras_tuner.RandomSearch(
        keras_nin.HyperNIN("nin", folder, **settings), "val_accuracy", 1, directory=tmp_path
    )
    tuner.search(verbose=0)
    [trial] = tuner.oracle.get_best_trials()
    assert trial.status == "COMPLETED" and 0 < trial.score <= 1
    assert set(trial.hyperparameters.values) == {"kernel_size_1", "kernel_size_2", "kernel_size_3", "weight_decay"}


def search_on_loopback(folder, out, workers, **settings):
    """Run a chief and some workers, and count the trials that each of them trained."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        oracle = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": str(probe.getsockname()[1])}
    settings = {**QUICK, **settings, "verbose": True}
    command = [sys.executable, "-c", f"import sys, keras_nin; keras_nin.tune('nin', *sys.argv[1:], **{settings})"]
    processes = [
        subprocess.Popen(
            [*command, folder, out],
            env={**os.environ, **oracle, "KERASTUNER_TUNER_ID": name},
            stderr=subprocess.PIPE,
        )
        for name in ("chief", *(f"worker{number}" for number in range(workers)))
    ]
    try:
        logs = [process.communicate(timeout=300)[1].decode() for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert {process.returncode for process in processes} == {0}, logs
    return [log.count("\ntrial ") + log.startswith("trial ") for log in logs]


def test_a_chief_and_two_workers_share_one_search(folder, tmp_path):
    done = search_on_loopback(folder, tmp_path, 2, trials=6, search="random")
    assert done[0] == 0 and min(done[1:]) > 0 and sum(done) == len(trials_in(tmp_path)) == 6
    assert (tmp_path / "model.keras").exists()


def test_a_worker_goes_on_with_a_stored_search(folder, tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/0.1.0/search", tmp_path / "search")
    assert search_on_loopback(folder, out, 1, trials=2) == [0, 1]


def test_a_finished_search_whose_trials_tie_can_be_run_again_and_leaves_keras_alone(folder, tmp_path, monkeypatch):
    tie = {"val_accuracy": 0.5, "val_loss": 1.0, "temperature": 1.0}
    monkeypatch.setattr(keras_nin.HyperNIN, "build", lambda *args: None)
    monkeypatch.setattr(keras_nin.HyperNIN, "fit", lambda *args, **kwargs: tie)
    before = int(keras.layers.Masking().name.partition("_")[2] or 0)
    for _ in range(2):
        keras_nin.tune("nin", folder, tmp_path, trials=12, search="random", **QUICK)
        assert [int(row["trial"]) for row in trials_in(tmp_path)] == list(range(12))
    assert keras.layers.Masking().name == f"masking_{before + 1}"  # Clearing the session would begin the names again.


def test_an_earlier_releases_winner_keeps_its_place_in_a_tie(tmp_path):
    (tmp_path / "trials.csv").write_text("trial\n2\n1\n")
    rows = [{"trial": str(number), "val_accuracy": 0.5, "val_loss": float(number)} for number in range(3)]
    assert [row["trial"] for row in ranked_trials(rows, tmp_path)] == ["2", "0", "1"]


@pytest.fixture
def impatient(monkeypatch):
    from keras_nin.tuning import cluster

    with socket.create_server(("127.0.0.1", 0)) as probe:
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(probe.getsockname()[1]))
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setattr(cluster, "SILENCE", 2.0)
    return cluster


def test_a_chief_whose_worker_has_gone_stops_and_keeps_the_trials(impatient, folder, tmp_path, monkeypatch):
    def work_then_vanish():
        client = impatient._client(120)
        client.get_space()
        trial = client.create_trial("worker")
        client.update_trial(trial.trial_id, {"val_accuracy": 1.0, "val_loss": 0.0, "temperature": 1.0})
        trial.status = "COMPLETED"
        client.end_trial(trial)
        client.create_trial("worker")

    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    threading.Thread(target=work_then_vanish, daemon=True).start()
    with pytest.raises(TimeoutError, match=r"No worker is in touch.* 1 finished"):
        keras_nin.tune("nin", folder, tmp_path, trials=2, **QUICK)
    monkeypatch.delenv("KERASTUNER_ORACLE_IP")
    keras_nin.tune("nin", folder, tmp_path, trials=2, **QUICK)
    assert [row["trial"] for row in trials_in(tmp_path)] == ["0", "1"] and trials_in(tmp_path)[0]["val_loss"] == "0.0"


def test_a_worker_whose_chief_has_gone_stops(impatient, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "worker0")
    monkeypatch.setattr(impatient, "START_PATIENCE", 1.0)
    with pytest.raises(ValueError, match=r"The chief at 127.0.0.1:.* does not answer"):
        keras_nin.tune("nin", folder, tmp_path, trials=2, **QUICK)
    hypermodel = keras_nin.HyperNIN("nin", folder, image_size=16, options={"width": 0.1})
    oracle = keras_tuner.oracles.RandomSearchOracle("val_accuracy")
    oracle.hyperparameters.Fixed("search", "")
    with pytest.raises(ValueError, match="does not answer"):
        impatient.Worker(oracle, hypermodel, tmp_path, None, False).search()


def test_a_search_over_the_users_own_function(folder, tmp_path):
    def build(hp):
        activation = hp.Choice("activation", ["relu", "tanh"])
        stack = [keras.Input((12, 12, 3)), keras.layers.Rescaling(1 / 64, -2)]
        stack.append(keras.layers.Conv2D(hp.Int("filters", 4, 12, step=4), 3, activation=activation))
        return keras.Sequential([*stack, keras_nin.layers.GlobalAvgPoolClassifier(3)])

    search = {"trials": 3, "search": "random", "also": ["weight_decay"], "epochs": 3, "verbose": False}
    model = keras_nin.tune(build, folder, tmp_path, **search)
    best = trials_in(tmp_path)[0]
    [convolution] = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    assert (convolution.filters, convolution.activation.__name__) == (int(best["filters"]), best["activation"])
    assert "weight_decay" in best and read_json(tmp_path / "result.json")["test_accuracy"] > 0.8
    assert keras_nin.tune(build, folder, tmp_path, **search).layers[-1].class_names == ["blue", "green", "red"]
    with pytest.raises(ValueError, match="space was"):
        keras_nin.tune(lambda hp: hp.Boolean("more") or build(hp), folder, tmp_path, **search)
