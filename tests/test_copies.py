"""Copies of one picture never flatter a score."""

import io

import numpy as np
import pytest
from conftest import write_pictures
from PIL import Image

import keras_nin
from keras_nin.data.splitting import split_for_training
from keras_nin_lite.data.copies import copy_groups, thumbnails
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.pictures.frame import Frame

FRAME = Frame((32, 32))


def scene(rng):
    return Image.fromarray(rng.integers(0, 256, (*rng.integers(4, 12, 2), 3), "uint8")).resize((160, 120))


def copy_of(picture, rng):
    file = io.BytesIO()
    scale = rng.choice([0.4, 0.7, 1, 1.5])
    resized = picture.resize((round(160 * scale), round(120 * scale)), int(rng.choice([1, 2, 3])))
    resized.save(file, str(rng.choice(["JPEG", "WEBP", "PNG"])), quality=int(rng.integers(50, 95)))
    return Image.open(file)


def with_copies(seed):
    """Framed pictures, and which scene each shows."""
    rng = np.random.default_rng(seed)
    scenes = [scene(rng) for _ in range(60)]
    shown = rng.permutation(np.repeat(range(60), [25, *rng.integers(1, 5, 59)]))
    return np.stack([FRAME.fit(copy_of(scenes[number], rng)) for number in shown]), shown


@pytest.mark.parametrize("seed", range(6))
def test_the_groups_are_the_scenes_and_none_is_on_both_sides_of_a_split(seed):
    images, shown = with_copies(seed)
    groups = copy_groups(thumbnails([images]))
    assert len(set(groups)) == len(set(zip(groups, shown, strict=True))) == 60
    labels = shown % 3 if seed % 2 else np.arange(len(shown)) % 3  # Copies may have different labels.
    dataset = Dataset("scenes", ["x", "y", "z"], {"train": lambda frame: iter([(images, labels)])})
    data = split_for_training(dataset, FRAME, 0.25, seed)
    assert not set(shown[data.train.rows]) & set(shown[data.validation.rows])
    assert len(data.train) + len(data.validation) == len(shown) and set(data.train.labels) == {0, 1, 2}
    assert 0.25 <= len(data.validation) / len(shown) <= 0.45


def test_copies_across_a_folders_splits_are_dropped_from_validation_and_reported_in_test(run, tmp_path, cli):
    for seed, split in enumerate(("train", "val", "test")):
        write_pictures(tmp_path / split, 4, seed=seed)
    for split in ("val", "test"):
        Image.open(tmp_path / "train/red/0.png").resize((90, 90)).save(tmp_path / split / "blue/again.jpg", quality=95)
    assert len(split_for_training(keras_nin.load_dataset(tmp_path), FRAME).validation) == 12
    report = keras_nin.evaluate(run, tmp_path)
    assert report["copies"] == [{"file": f"{tmp_path}/test/blue/again.jpg", "copy_of": f"{tmp_path}/train/red/0.png"}]
    assert report["accuracy_without_copies"] == pytest.approx(report["accuracy"] * 13 / 12)
    assert "again.jpg is a copy of" in cli("evaluate", "--model", run, "--data", tmp_path)[1]
