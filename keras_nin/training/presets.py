"""The named recipes."""

from pathlib import Path
from typing import TypeAlias

import keras

from keras_nin.graph.inspection import blueprint_of
from keras_nin.training.recipe import Recipe
from keras_nin_lite.files import Json, PathLike

RecipeLike: TypeAlias = Recipe | PathLike

SGD = Recipe(
    rich=False,
    optimizer="sgd",
    momentum=0.9,
    batch_size=128,
    schedule="plateau",
    label_smoothing=0.0,
    temperature=1.0,
    small_share=0.0,
    shift=4,
)
STILL = {"shift": 0, "mirror": False}

# What the NIN, Maxout and MIN papers do to each dataset. Only CIFAR-10 has a published augmented result.
INPUTS: dict[str, Json] = {
    "cifar10": {"options": {"preprocessing": "gcn_zca"}},
    "cifar100": {"options": {"preprocessing": "gcn_zca"}, **STILL},
    "mnist": {"options": {"preprocessing": "unit"}, **STILL},
    "mnist_dense": {"options": {"preprocessing": "unit"}, **STILL},
    "svhn": {"options": {"preprocessing": "lcn"}, **STILL},
}


def _initializer(name: str, **config: float) -> Json:
    return {"kernel_initializer": {"class_name": name, "config": config}}


NIN = SGD.replace(epochs=260, learning_rate=0.1, head_rate=0.1, weight_decay=1e-4)
IMAGENET = SGD.replace(epochs=90, learning_rate=0.01, weight_decay=5e-4, plateau_drops=3, patience=3, shift=0)
PAPERS = {
    "nin": NIN.replace(options={"last_relu": True, **_initializer("RandomNormal", stddev=0.05)}),
    "min": SGD.replace(epochs=222, batch_size=100, learning_rate=0.05, weight_decay=5e-4),
    "maxoutnet": NIN.replace(
        head_rate=1.0, weight_decay=0.0, options=_initializer("RandomUniform", minval=-0.005, maxval=0.005)
    ),
    "convnet": NIN.replace(learning_rate=0.01, head_rate=1.0),
}


def paper_recipe(family: str | None, variant: str | None) -> Recipe:
    if variant == "imagenet":
        options = {"preprocessing": "imagenet_mean", "crop": (227 if family == "alexnet" else 224) / 256}
        return IMAGENET.replace(color_jitter=0.1, options=options)
    if family not in PAPERS or variant is None:
        raise ValueError(f"The paper recipe needs one of the families {[*PAPERS, 'alexnet']}. Received: {family}")
    recipe = PAPERS[family].replace(**INPUTS[variant])
    if (family, variant) == ("nin", "cifar100"):
        return recipe.replace(learning_rate=0.02, weight_decay=5e-4)
    return recipe


def find_recipe(recipe: RecipeLike, family: str | None, variant: str | None) -> Recipe:
    if isinstance(recipe, Recipe):
        return recipe
    if recipe == "fast":
        return Recipe()
    if recipe == "paper":
        return paper_recipe(family, variant)
    if not Path(recipe).is_file():
        raise ValueError(f"`recipe` must be 'fast', 'paper' or a JSON file. Received: recipe={str(recipe)!r}")
    return Recipe.load(recipe)


def recipe_for_built(model: keras.Model, recipe: RecipeLike, changes: Json) -> Recipe:
    if changes.get("options"):
        raise ValueError("`options` shape a new network, such as `train('nin')` makes. A built model keeps its own.")
    blueprint = blueprint_of(model)
    return find_recipe(recipe, blueprint.get("family"), blueprint.get("variant")).replace(**changes)
