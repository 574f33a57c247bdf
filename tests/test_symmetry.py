"""Augmentation never turns one class into another."""

import numpy as np
import pytest
from conftest import real_dataset
from PIL import Image, ImageDraw

import keras_nin
from keras_nin.data.symmetry import harmful_augmentations
from keras_nin_lite.pictures.frame import Frame

STRENGTHS = {"mirror": True, "rotation": 20, "lighting": 0.25, "zoom": 0.55}


def write_arrows(root, classes, count, seed=0):
    """Each class is (degrees, grey of the paper, size). Place, ink and noise vary."""
    rng = np.random.default_rng(seed)
    for name, (degrees, paper, size) in classes.items():
        (root / name).mkdir(parents=True)
        for index in range(count):
            picture = Image.fromarray(rng.normal(paper, 6, (96, 96, 3)).clip(0, 255).astype("uint8"))
            outline = np.array([-1 - 0.2j, 0.2 - 0.2j, 0.2 - 0.6j, 1, 0.2 + 0.6j, 0.2 + 0.2j, -1 + 0.2j])
            turn = np.exp(1j * np.radians(degrees + rng.uniform(-4, 4)))
            points = outline * turn * size * rng.uniform(0.9, 1.1) + rng.uniform(36, 60, 2) @ [1, 1j]
            ImageDraw.Draw(picture).polygon([(x.real, x.imag) for x in points], tuple(rng.integers(0, 90, 3)))
            picture.save(root / name / f"{index}.png")
    return root


@pytest.mark.parametrize(
    ("classes", "harmful", "harmless"),
    [
        ({"left": (180, 200, 28), "right": (0, 200, 28)}, "mirror", "rotation"),
        (
            {"left": (180, 200, 28), "right": (0, 200, 28), "up": (270, 200, 28), "down": (90, 200, 28)},
            "mirror",
            "lighting",
        ),
        ({"level": (0, 200, 28), "tilted": (20, 200, 28)}, "rotation", "lighting"),
        ({"dim": (90, 150, 28), "bright": (90, 190, 28)}, "lighting", "mirror"),
        ({"small": (90, 200, 18), "large": (90, 200, 28)}, "zoom", "mirror"),
    ],
)
def test_what_changes_the_class_is_found(classes, harmful, harmless, tmp_path):
    train = keras_nin.load_dataset(write_arrows(tmp_path, classes, 25)).split("train", Frame((48, 48)))
    found = harmful_augmentations(train, STRENGTHS)
    assert harmful in found and harmless not in found


def test_photographs_keep_every_augmentation():
    assert harmful_augmentations(real_dataset("cifar10").split("test", Frame((32, 32))), STRENGTHS) == []


@pytest.mark.parametrize("door", ["train", "finetune"])
def test_left_and_right_arrows_are_learnt_with_the_default_augmentation(door, tmp_path):
    for seed, (split, count) in enumerate((("train", 80), ("test", 30))):
        write_arrows(tmp_path / split, {"left": (180, 200, 28), "right": (0, 200, 28)}, count, seed)
    if door == "train":
        model = keras_nin.train("fastnin", tmp_path, epochs=8, options={"width": 0.25}, verbose=False)
    else:
        model = keras_nin.finetune(data=tmp_path, epochs=5, image_size=64, verbose=False)
    assert keras_nin.evaluate(model, tmp_path)["accuracy"] >= 0.95
