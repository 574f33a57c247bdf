import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import TINY, pixels

import keras_nin
from keras_nin.training.distillation import hint_loss, with_hints


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_student_learns_from_its_teacher_not_from_the_labels(run, folder, tmp_path, replicas):
    liar = keras_nin.load_model(run)
    liar.layers[-1].set_weights([np.roll(weight, 1, -1) for weight in liar.layers[-1].get_weights()])
    liar.save(tmp_path / "liar.keras")
    settings = {**TINY, "epochs": 5, "mixup": 0.3, "teacher": str(tmp_path / "liar.keras"), "replicas": replicas}
    assert keras_nin.evaluate(keras_nin.train("nin", folder, **settings), folder)["accuracy"] < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_the_hint_loss_is_what_least_squares_leaves(seed):
    rng = np.random.default_rng(seed)
    maps = rng.standard_normal((20, 8, 8, 6), "float32")
    pooled = maps.reshape(20, 4, 2, 4, 2, 6).mean((2, 4))
    teacher = pooled @ rng.standard_normal((6, 9), "float32") + seed * rng.standard_normal((20, 4, 4, 9), "float32") + 3
    x = np.c_[pooled.reshape(-1, 6), np.ones(320)]
    y = teacher.reshape(-1, 9)
    left = np.linalg.lstsq(x, y, rcond=None)[1].sum() / (y.var(0).sum() * 320)
    assert float(hint_loss(maps, teacher)) == pytest.approx(left, abs=1e-4)


def test_dead_maps_give_a_finite_hint_loss():
    alive = tf.random.stateless_normal((4, 2, 2, 3), (0, 0))
    dead = tf.zeros((4, 2, 2, 3))
    assert float(hint_loss(dead, alive)) == pytest.approx(1) and float(hint_loss(alive, dead)) == 0


def test_hints_come_from_the_last_two_stages_and_never_from_a_nested_model():
    def shapes(model):
        return [tuple(maps.shape[1:3]) for maps in with_hints(model, "probabilities")(pixels(1, 32, 32, 3))["hints"]]

    nin = keras_nin.NIN(weights=None, width=0.1)
    assert shapes(nin) == [(8, 8), (16, 16)] and shapes(keras_nin.FastNIN(weights=None, width=0.1)) == [(4, 4), (8, 8)]
    assert shapes(keras.Sequential([keras.Input((32, 32, 3)), nin])) == []


def test_a_teacher_gives_its_own_probabilities_in_the_students_order():
    teacher = keras_nin.NIN(weights=None, width=0.1, classes=3)
    x = pixels(2, 32, 32, 3)
    found = with_hints(teacher, "probabilities", columns=[2, 0, 1])(x)["probabilities"]
    np.testing.assert_allclose(found, teacher(x).numpy()[:, [2, 0, 1]], atol=1e-6)
