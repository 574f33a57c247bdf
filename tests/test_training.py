import json
import random
import signal
import subprocess
import sys
import time

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import COLOURS, TINY, flat, interrupted_after_an_epoch, pixels, write_pictures
from numpy.testing import assert_allclose

import keras_nin
from keras_nin import Recipe, train
from keras_nin.data.splitting import split_for_training
from keras_nin.graph.inspection import frame_of
from keras_nin.training import calibration, run_folder
from keras_nin.training.callbacks import TrainingDiverged
from keras_nin.training.enrichment import enrich
from keras_nin.training.fitting import fit, make_learner
from keras_nin.training.job import job_for
from keras_nin.training.muon import orthogonalize
from keras_nin.training.pins import Pins
from keras_nin.training.pipeline import Pipeline
from keras_nin.training.plan import Plan
from keras_nin.training.presets import paper_recipe
from keras_nin.training.schedules import plateaus
from keras_nin.training.statistics import plain_copy, probabilities_of, settle
from keras_nin.training.team import Team
from keras_nin_lite.data.dataset import Split
from keras_nin_lite.files import read_json
from keras_nin_lite.metrics import score


def tiny(**changes):
    return {**TINY, **changes, "options": {**TINY["options"], **changes.get("options", {})}}


def test_a_run_folder_holds_a_plain_model_that_has_learnt(run, folder):
    names = {path.name for path in run.iterdir() if not path.name.startswith(".")}
    assert names == {"model.keras", "recipe.json", "history.json", "curves.png", "result.json", "run.json"}
    model = keras.saving.load_model(run / "model.keras")
    assert {weight.name for weight in model.weights} == {"kernel", "bias"} and model.input_shape == (None, 16, 16, 3)
    assert keras_nin.evaluate(model, folder)["accuracy"] > 0.9
    assert Recipe.load(run / "recipe.json").epochs == len(read_json(run / "history.json")["val_loss"]) == 5


def test_a_finished_run_is_not_repeated(run, folder):
    written = (run / "model.keras").stat().st_mtime_ns
    assert len(train("nin", folder, run, **tiny(epochs=5)).history.history["loss"]) == 5
    assert (run / "model.keras").stat().st_mtime_ns == written


def test_other_work_in_the_same_folder_is_refused(run, folder, tmp_path):
    with pytest.raises(ValueError, match="cutout was 0, now 4"):
        train("nin", folder, run, **tiny(epochs=5, cutout=4))
    with pytest.raises(ValueError, match="data was '108 images"):
        train("nin", write_pictures(tmp_path, 40, seed=9), run, **tiny(epochs=5))
    with pytest.raises(ValueError, match="model was 'nin_cifar10', now 'fastnin_cifar10'"):
        train("fastnin", folder, run, **tiny(epochs=5))
    with pytest.raises(FileExistsError, match="Choose a new or empty folder"):
        train("nin", folder, tmp_path, **TINY)
    with run_folder.locked(run), pytest.raises(FileExistsError, match="Another process"):
        train("nin", folder, run, **tiny(epochs=5))


def test_a_killed_run_ends_where_an_unbroken_one_does(folder, tmp_path):
    settings = tiny(epochs=12, options={"dropout": 0.2})
    code = f"import sys, keras_nin; keras_nin.train('nin', sys.argv[1], sys.argv[2], **{settings})"
    with subprocess.Popen([sys.executable, "-c", code, folder, tmp_path], stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "history.json").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "model.keras").exists()
    before = read_json(tmp_path / "history.json")["seconds"]
    resumed = train("nin", folder, tmp_path, **settings)
    unbroken = train("nin", folder, **settings)
    assert resumed.history.history["seconds"][: len(before)] == before and len(before) < 12
    assert_allclose(flat(resumed), flat(unbroken), atol=1e-4)


def test_nan_stops_the_run_and_keeps_the_last_good_model(folder, tmp_path):
    jump = {"class_name": "PiecewiseConstantDecay", "config": {"boundaries": [13], "values": [0.01, 1e38]}}
    with pytest.raises(TrainingDiverged, match=r"NaN or infinite in epoch 3.*is from epoch 2"):
        train("nin", folder, tmp_path, **tiny(epochs=5, schedule=jump))
    assert np.isfinite(flat(keras_nin.load_model(tmp_path))).all() and not (tmp_path / "result.json").exists()


def learner_after_one_epoch(folder, model="nin", **changes):
    settings = {name: value for name, value in tiny(epochs=1, **changes).items() if name != "verbose"}
    settings = settings if model == "nin" else {**settings, "options": {}}
    job = job_for(model, keras_nin.load_dataset(folder), "fast", settings, Pins())
    learner = make_learner(job, tf.distribute.get_strategy())
    before = learner.network.get_weights()
    fit(job, learner, Team(tf.distribute.get_strategy()), [])
    return before, learner.network


def test_a_models_own_weight_decay_is_not_added_to_the_recipes(folder):
    plain, decayed = (
        keras_nin.NIN(weights=None, classes=3, width=0.1, dropout=0.0, weight_decay=decay) for decay in (0.0, 0.5)
    )
    decayed.set_weights(plain.get_weights())
    step = {"optimizer": "sgd", "weight_decay": 0.1, "rich": False, "batch_size": 108}
    first, second = (learner_after_one_epoch(folder, model, **step)[1] for model in (plain, decayed))
    assert_allclose(flat(second), flat(first), atol=1e-7)
    assert keras_nin.fold(second).losses


def test_training_leaves_the_callers_random_numbers_alone(folder):
    random.seed(5), np.random.seed(5)
    expected = (random.random(), np.random.random())
    random.seed(5), np.random.seed(5)
    train("nin", folder, **tiny(epochs=1, seed=3))
    assert (random.random(), np.random.random()) == expected


def test_another_architecture_with_the_same_weights_is_refused(folder, tmp_path):
    def network(activation):
        maps = keras.layers.Conv2D(4, 3, activation=activation, kernel_initializer=keras.initializers.HeNormal(0))
        head = keras.layers.Dense(3, kernel_initializer="zeros")
        return keras.Sequential([keras.Input((8, 8, 3)), maps, keras.layers.GlobalAveragePooling2D(), head])

    for _ in range(2):  # Its layers have other names the second time.
        train(network("relu"), folder, tmp_path, epochs=1, verbose=False)
    with pytest.raises(ValueError, match="layer 1's activation was 'relu', now 'tanh'"):
        train(network("tanh"), folder, tmp_path, epochs=1, verbose=False)


def test_a_damaged_state_is_named_with_the_way_on(folder, tmp_path):
    with interrupted_after_an_epoch():
        train("nin", folder, tmp_path, **TINY)
    whole = (tmp_path / "state.npz").read_bytes()
    for content in (b"", whole[: len(whole) // 2], whole[:5000] + bytes(5000) + whole[10_000:]):
        (tmp_path / "state.npz").write_bytes(content)
        with pytest.raises(ValueError, match=r"state\.npz is damaged.*delete it"):
            train("nin", folder, tmp_path, **TINY)
    (tmp_path / "state.npz").unlink()
    assert len(train("nin", folder, tmp_path, **TINY).history.history["loss"]) == 2


def test_the_curve_ends_at_the_saved_models_score_even_on_small_and_altered_batches(folder, tmp_path):
    settings = tiny(small_share=0.99, plain_share=0.0, zoom=0.5, lighting=0.6, temperature=1.0, validation=60)
    history = train("nin", folder, tmp_path, **settings).history.history
    assert history["val_loss"][-1] == pytest.approx(read_json(tmp_path / "result.json")["val_loss"], rel=1e-3)


def test_weight_decay_shortens_kernels_under_the_fast_recipe(folder):
    free, decayed = (learner_after_one_epoch(folder, weight_decay=decay)[1] for decay in (0.0, 2.0))
    lengths = [np.linalg.norm(network.get_layer("mlpconv2").convolutions[0].kernel) for network in (free, decayed)]
    assert lengths[1] < 0.75 * lengths[0]


def test_sgd_adds_the_decay_to_the_gradient_and_slows_the_head(folder):
    step = {"optimizer": "sgd", "learning_rate": 0.1, "schedule": "constant", "batch_size": 108, "head_rate": 0.5}
    (start, free), (_, decayed) = (
        learner_after_one_epoch(folder, **step, rich=False, weight_decay=d) for d in (0, 0.2)
    )
    for index, share in ((0, 0.02), (1, 0), (-2, 0.01)):
        assert_allclose(free.get_weights()[index] - decayed.get_weights()[index], share * start[index], atol=1e-6)


@pytest.mark.parametrize("optimizer", ["muon", "sgd", "adamw"])
def test_two_replicas_equal_one(optimizer, folder):
    settings = tiny(optimizer=optimizer, rich=False, learning_rate=0.003, weight_decay=0.01, options={"dropout": 0.0})
    settings.update(momentum=0.9, validation=33, small_share=0.0, epochs=1, temperature=1.0)
    one, two = (train("nin", folder, replicas=replicas, **settings) for replicas in (1, 2))
    assert_allclose(flat(two), flat(one), atol=2e-4)
    for name in ("loss", "accuracy", "val_loss", "val_accuracy"):
        assert two.history.history[name] == pytest.approx(one.history.history[name], rel=1e-3)


def test_a_mirrored_run_resumes_and_learns(folder, tmp_path):
    settings = tiny(epochs=6, replicas=2, average=0.5)
    with interrupted_after_an_epoch():
        train("nin", folder, tmp_path, **settings)
    model = train("nin", folder, tmp_path, **settings)
    assert len(model.history.history["loss"]) == 6 and keras_nin.evaluate(model, folder)["accuracy"] > 0.9


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_half_precision_learns_and_saves_float32(precision, folder):
    model = train("fastnin", folder, **tiny(precision=precision, epochs=4, replicas=2))
    assert {layer.dtype_policy.name for layer in model.layers} == {"float32"} == {keras.config.dtype_policy().name}
    assert keras_nin.evaluate(model, folder)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("name", "size", "preprocessing"),
    [
        ("nin", 16, "gcn_zca"),
        ("min:mnist", 16, "unit"),
        ("maxoutnet:svhn", 16, "lcn"),
        ("alexnet", 67, "imagenet_mean"),
    ],
)
def test_the_papers_recipes_run(name, size, preprocessing, folder):
    model = train(
        name, folder, recipe="paper", **tiny(image_size=size, batch_size=36, replicas=2, options={"width": 0.125})
    )
    assert model.get_layer("pixels").built_from["options"]["preprocessing"] == preprocessing
    assert len(model.history.history["loss"]) == 2 and np.isfinite(flat(model)).all()
    if preprocessing == "gcn_zca":
        assert model.get_layer("zca").mean.numpy().any()


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_class_maps_start_alive_and_favour_no_class(seed):
    keras.utils.set_random_seed(seed)
    options = paper_recipe("nin", "mnist").options
    model = keras_nin.NIN(weights=None, variant="mnist", **options)
    images = pixels(4, 28, 28, 1)
    assert keras_nin.class_maps(model, images).min() > 0.5
    assert_allclose(model(images), 0.1, atol=0.02)


def test_max_norm_holds(folder):
    model = train("maxoutnet", folder, **tiny(rich=False, optimizer="sgd", learning_rate=1.0, image_size=28, epochs=1))
    norms = np.sqrt((model.get_layer("conv1").get_weights()[0] ** 2).sum((0, 1, 2)))
    assert norms.max() == pytest.approx(0.9, abs=1e-4)


def test_the_rate_drops_on_plateaus_to_a_hundredth_and_then_the_run_ends(folder):
    assert [plateaus([0.1, 0.5, 0.5, 0.4, 0.6, 0.6, 0.6][:n], 2) for n in range(8)] == [0, 0, 0, 0, 1, 1, 1, 2]
    still = {"optimizer": "sgd", "learning_rate": 1e-9, "rich": False, "shift": 0, "mirror": False, "small_share": 0}
    settings = tiny(**still, schedule="plateau", patience=1, epochs=9, batch_size=108, options={"dropout": 0.0})
    assert_allclose(train("nin", folder, **settings).history.history["learning_rate"], [1e-9, 1e-9, 1e-10, 1e-11], 1e-5)


def test_a_users_model_is_trained_as_a_copy_and_its_frozen_part_stays(folder):
    base = keras_nin.NIN(weights=None, width=0.1, include_top=False, pooling="avg", input_shape=(16, 16, 3))
    base.trainable = False
    model = keras.Sequential([keras.Input((16, 16, 3)), base, keras.layers.Dense(3)])
    before = flat(model)
    trained = train(model, folder, epochs=1, precision="float32", verbose=False)
    assert (flat(model) == before).all() and (flat(trained) != before).any()
    assert (flat(trained.layers[1]) == flat(base)).all()


def test_enriching_and_folding_a_checkpoint_changes_no_output(nin):
    rich = enrich(nin, pixels(16, 32, 32, 3), keep_weights=True)
    x = keras_nin.load_image(keras_nin.SAMPLE_IMAGE, nin)
    assert rich.count_params() > nin.count_params() == keras_nin.fold(rich).count_params()
    for model in (rich, keras_nin.fold(rich)):
        assert_allclose(model(x[None]), nin(x[None]), atol=1e-4)


@pytest.mark.parametrize("shape", [(200, 16), (12, 40)])
def test_orthogonalize_keeps_the_directions_and_levels_the_singular_values(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype("float32")
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    inner = u.T @ np.asarray(orthogonalize(tf.constant(matrix))) @ vt.T
    assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-3)
    assert_allclose(np.diag(inner), 1, atol=0.35)


def test_statistics_are_measured_on_the_given_images_without_dropout():
    network = keras_nin.NIN(weights=None, width=0.1, batch_norm=True)
    x = pixels(600, 32, 32, 3)
    settled = plain_copy(network)
    settle(settled, x)
    inputs = keras.Model(settled.input, settled.get_layer("mlpconv2").input)(x)
    unit = settled.get_layer("mlpconv2").convolutions[0]
    assert_allclose(unit.norm.moving_variance, np.var(unit.convolve(inputs), (0, 1, 2), dtype="float64"), rtol=0.02)


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert calibration.fit_temperature(tf.nn.softmax(logits * 0.6).numpy(), labels) == pytest.approx(0.6, rel=0.05)


def batches(images, size, first_epoch=0, **fields):
    split = Split(images, np.arange(len(images)), np.arange(len(images), dtype="int32"))
    recipe = Recipe(epochs=2, batch_size=len(images), shift=0, mirror=False, small_share=0, plain_share=0)
    recipe = recipe.replace(**fields)
    return list(
        Pipeline(split, size, Plan(recipe, 2, len(images), 1, "float32", False))
        .dataset(first_epoch)
        .as_numpy_iterator()
    )


def test_each_image_is_shown_both_ways_in_two_epochs():
    images = pixels(20, 6, 7, 3)
    first, second = (x[np.argsort(labels)] for x, labels, _ in batches(images, (6, 7), mirror=True))
    plain = (first == images).all((1, 2, 3))
    assert (first == second[:, :, ::-1]).all() and (second[~plain] == images[~plain]).all() and 0 < plain.sum() < 20


@pytest.mark.parametrize(("size", "shift", "places"), [(6, 2, 5), (4, 0, 3), (5, 1, 4)])
def test_shifts_and_crops_reach_every_place(size, shift, places):
    image = pixels(1, 6, 6, 1)
    padded = np.pad(image[0, ..., 0], shift, "symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size)).reshape(places**2, -1)
    seen = batches(np.repeat(image, 400, 0), (size, size), shift=shift)[0][0].reshape(400, -1)
    assert set(map(tuple, seen)) == set(map(tuple, windows))


def test_small_images_come_first_and_a_later_start_sees_the_same_batches():
    images = pixels(8, 16, 16, 3)
    fields = {"small_share": 0.5, "cutout": 4, "zoom": 0.3, "rotation": 9, "shift": 2}
    (small, *_), (full, *_) = batches(images, (16, 16), **fields, color_jitter=0.1)
    assert (
        small.shape == (8, 12, 12, 3) and (batches(images, (16, 16), 1, **fields, color_jitter=0.1)[0][0] == full).all()
    )


def test_lighting_scales_each_images_mean_and_spread():
    images = 80 + pixels(200, 8, 8, 3) // 8
    x, labels, _ = batches(images, (8, 8), lighting=0.25)[0]
    brightness, spread = (f(x, (1, 2, 3)) / f(images[labels], (1, 2, 3)) for f in (np.mean, np.std))
    for factor in (brightness, spread / brightness):
        assert_allclose([factor.min(), factor.max()], [0.75, 1.25], atol=0.02)


def test_cutout_covers_one_square():
    images = pixels(50, 16, 16, 1)
    x, labels, _ = batches(images, (16, 16), cutout=4)[0]
    changed = (x != images[labels]).sum((1, 2, 3))
    assert changed.max() == 16 and changed.min() >= 4


def test_mixup_weighs_each_label_by_its_share_of_the_pixels():
    images = pixels(400, 4, 4, 3)
    x, labels, weights = batches(images, (4, 4), mixup=0.7)[0]
    assert_allclose(x, np.einsum("nk,nkhwc->nhwc", weights, images[labels]), atol=1e-3)
    assert_allclose(weights.sum(1), 1, 1e-6)
    assert (weights[:, 1] > 0).mean() == pytest.approx(0.7, abs=0.06) and 0.45 < weights[:, 1].max() <= 0.5


def test_the_plain_share_shows_sharp_images_and_leaves_earlier_batches_alone():
    images = pixels(8, 16, 16, 3)
    fields = {"zoom": 0.3, "rotation": 9, "lighting": 0.2, "mixup": 0.9}
    (early, *_), (late, labels, weights) = batches(images, (16, 16), **fields, plain_share=0.5)
    assert (early == batches(images, (16, 16), **fields)[0][0]).all()
    assert (late == images[labels[:, 0]]).all() and (weights == [1, 0]).all()


def test_no_dataset_starts_the_autotuner_that_delays_the_end_of_a_run():
    split = Split(pixels(4, 8, 8, 3), np.arange(4), np.zeros(4, "int32"))
    dataset = Pipeline(split, (8, 8), Plan(Recipe(), 1, 2, 2, "float32", False)).dataset()
    assert dataset.options().autotune.enabled is False


def test_a_runs_validation_scores_are_those_of_its_saved_model(run, folder):
    model = keras_nin.load_model(run)
    result = read_json(run / "result.json")
    held = split_for_training(keras_nin.load_dataset(folder), frame_of(model)).validation
    assert result["temperature"] != 1
    assert result["val_loss"] == pytest.approx(score(probabilities_of(model, held), held.labels)["loss"], abs=1e-5)


def test_digits_are_never_mirrored(tmp_path):
    digits = write_pictures(tmp_path, 4, dict(zip("012", COLOURS.values(), strict=True)))
    assert (
        job_for("nin", keras_nin.load_dataset(digits), "fast", {"options": {"width": 0.1}}, Pins()).plan.recipe.mirror
        is False
    )


@pytest.mark.parametrize(
    "changes",
    [{"epochs": 0}, {"epochs": 1.5}, {"learning_rate": 0}, {"weight_decay": -1}, {"label_smoothing": 1},
     {"shift": None}, {"precision": "half"}, {"schedule": "step"}, {"mirror": "no"}, {"options": []}, {"epoch": 3}],
)  # fmt: skip
def test_bad_recipes_are_refused_by_name(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        Recipe().replace(**changes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipe_files_as_editors_save_them(encoding, tmp_path):
    (tmp_path / "r.json").write_text(json.dumps({"epochs": 3}, indent=1), encoding, newline="\r\n")
    assert Recipe.load(tmp_path / "r.json") == Recipe(epochs=3)
