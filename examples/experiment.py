"""What the three experiments share: their switches, and one way to train."""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

import keras_nin


class Experiment:
    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--full", action="store_true", help="the paper's width, recipe and schedule")
        parser.add_argument("--data", default="cifar10")
        parser.add_argument("--images", type=int, help="use only this many of the training images")
        parser.add_argument("--epochs", type=int, default=12)
        parser.add_argument("--width", type=float, default=0.5)
        parser.add_argument("--seeds", type=int, default=2)
        parser.add_argument("--out", type=Path, default="runs/experiments", help="finished runs here are reused")
        self.arguments = parser.parse_args()
        self.data = keras_nin.load_dataset(self.arguments.data)
        self.out = self.arguments.out
        if self.arguments.images:
            self.data = self.data.sample(self.arguments.images)

    def train(self, family: str, fields: dict[str, Any] | None = None, **options: Any) -> list[keras.Model]:
        """One model for each seed, without augmentation, as in the papers' comparisons."""
        full = self.arguments.full
        fields = {"shift": 0, "mirror": False, **(fields or {})}
        name = "-".join(map(str, [family, *options.values(), "full" if full else "short"]))
        if not full:
            fields = {"epochs": self.arguments.epochs, "small_share": 0.0, **fields}
            options = {"width": self.arguments.width, **options}
        recipe = "paper" if full else "fast"
        return [
            keras_nin.train(
                family, self.data, self.out / f"{name}-{seed}", recipe, seed=seed, options=options, **fields
            )
            for seed in range(self.arguments.seeds)
        ]

    def test_error(self, models: Sequence[keras.Model]) -> str:
        errors = [100 * (1 - keras_nin.evaluate(model, self.data)["accuracy"]) for model in models]
        return f"{statistics.mean(errors):.2f}% ({min(errors):.2f} to {max(errors):.2f})"
