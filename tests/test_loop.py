"""Users' callbacks, and what a GPU would make of the step."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import TINY
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import keras_nin
from keras_nin.training import loop, plan
from keras_nin.training.fitting import make_learner
from keras_nin.training.job import job_for
from keras_nin.training.muon import orthogonalize
from keras_nin.training.pins import Pins
from keras_nin.training.pipeline import Pipeline


def test_kerass_own_callbacks_work(folder, tmp_path):
    pytest.importorskip("tensorboard")
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path / "board", update_freq=2),
        keras.callbacks.EarlyStopping(min_delta=100, patience=1, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TerminateOnNaN(),
    ]
    model = keras_nin.train("nin", folder, tmp_path / "run", callbacks=callbacks, **{**TINY, "epochs": 9})
    assert len(model.history.history["loss"]) == 2
    assert (tmp_path / "log.csv").read_text().startswith("epoch,accuracy,loss,val_accuracy,val_loss")
    [events] = (tmp_path / "board/validation").iterdir()
    assert b"epoch_accuracy" in events.read_bytes()
    assert any(b"batch_loss" in file.read_bytes() for file in (tmp_path / "board/train").iterdir())
    assert keras_nin.load_model(tmp_path / "best.keras").count_params() == model.count_params()
    assert keras_nin.evaluate(tmp_path / "best.keras", folder)["class_names"] == ["blue", "green", "red"]


def test_finetune_takes_callbacks_that_stop_within_an_epoch(run, folder):
    losses = []

    class Stop(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            losses.append(logs["loss"])
            self.model.stop_training = batch == 1

    model = keras_nin.finetune(run, folder, callbacks=[Stop()], image_size=16, verbose=False)
    assert len(losses) == 2 and model.history.history["loss"] == losses[-1:]
    with pytest.raises(ValueError, match="list of Keras callbacks"):
        keras_nin.finetune(run, folder, callbacks=Stop())


def test_the_loss_is_not_read_after_every_batch(folder, monkeypatch):
    read = []
    means = loop._means
    monkeypatch.setattr(loop, "_means", lambda totals, steps: read.append(steps) or means(totals, steps))
    keras_nin.train("nin", folder, **{**TINY, "epochs": 1, "batch_size": 4, "verbose": True})
    assert set(read) == {loop.STEPS_BETWEEN_CHECKS, 27}


def has_gpu_kernel(operation):
    def allows(constraint):
        wanted = operation.get_attr(constraint.name)
        return all(x.as_datatype_enum in constraint.allowed_values.list.type for x in np.atleast_1d(wanted))

    kernels = get_registered_kernels_for_op(operation.type).kernel
    return any(x.device_type in ("GPU", "DEFAULT") and all(map(allows, x.constraint)) for x in kernels)


def operations_in(graph):
    yield from graph.get_operations()
    for function in graph._functions.values():
        yield from operations_in(function.graph)


def test_an_operation_without_a_gpu_kernel_would_be_noticed():
    pool = tf.function(lambda x: tf.nn.fractional_max_pool(x, [1, 1.4, 1.4, 1], seed=1))
    operations = operations_in(pool.get_concrete_function(tf.TensorSpec((1, 8, 8, 1))).graph)
    assert not all(has_gpu_kernel(x) for x in operations if x.type == "FractionalMaxPool")


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="needs a TensorFlow that has GPU kernels")
@pytest.mark.parametrize(
    ("family", "precision"),
    [
        *((family, "mixed_bfloat16") for family in ("nin", "fastnin:photos", "min", "maxoutnet", "convnet", "alexnet")),
        ("nin", "float32"),
        ("min", "mixed_float16"),
        ("convnet", "mixed_float16"),
    ],
)
def test_every_operation_of_the_step_has_a_gpu_kernel(family, precision, folder, monkeypatch):
    monkeypatch.setattr(plan, "usable_precision", lambda asked: asked)
    monkeypatch.setattr(plan, "gains_from_fourier", lambda precision: False)
    changes = {"precision": precision, "options": {"width": 0.125}, "mirror": True, "mixup": 0.5, "average": 0.9}
    job = job_for(family, keras_nin.load_dataset(folder), "fast", changes, Pins())
    learner = make_learner(job, tf.distribute.get_strategy())
    batch = Pipeline(job.data.source, job.image_shape[:2], job.plan).dataset().element_spec
    graph = tf.function(learner.train_step, autograph=False).get_concrete_function(batch).graph
    # Grappler takes these out, or lowers them to others.
    structural = ("Placeholder", "If", "StatelessIf")
    operations = [x for x in operations_in(graph) if x.type not in structural]
    assert len(operations) > 300
    assert {(x.type, *(y.dtype.name for y in x.inputs[:1])) for x in operations if not has_gpu_kernel(x)} == set()


def test_muons_shortcut_for_tall_kernels_takes_the_same_steps():
    rng = np.random.default_rng(0)
    matrix = (rng.standard_normal((300, 40)) * np.geomspace(1, 1e-4, 40)) @ np.linalg.qr(rng.random((40, 40)))[0]
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(4):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    np.testing.assert_allclose(orthogonalize(matrix.astype("float32")), left * values @ right, atol=1e-3)
