"""The plot of a run's history."""

from pathlib import Path

from keras_nin.training.history import History
from keras_nin_lite.files import atomic


def plot_curves(history: History, path: Path) -> None:
    from matplotlib.figure import Figure  # Slow to import, and prediction does not need it.

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2), ("accuracy", "loss"), strict=True):
        for key, label in ((metric, "training, augmented"), (f"val_{metric}", "validation")):
            if key in history:
                axes.plot(range(1, len(history[key]) + 1), history[key], marker=".", label=label)
        axes.set(xlabel="epoch", ylabel=metric)
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
    with atomic(path) as partial:
        figure.savefig(partial)
