"""The table and the plot of a search's trials."""

import csv
import math
from pathlib import Path

from keras_nin_lite.files import Json, atomic


def ranked_trials(rows: list[Json], folder: Path) -> list[Json]:
    """The best first. Ties go to the lower loss and then the earlier trial, but a winner once named stays."""
    table = folder / "trials.csv"
    named = [row["trial"] for row in csv.DictReader(table.read_text().splitlines())][:1] if table.exists() else []

    def rank(row: Json) -> tuple[float, bool, float, int]:
        loss = math.inf if row["val_loss"] is None else row["val_loss"]
        return -row["val_accuracy"], row["trial"] not in named, loss, int(row["trial"])

    return sorted(rows, key=rank)


def write_trials(rows: list[Json], searched: list[str], folder: Path) -> None:
    from matplotlib.figure import Figure  # Slow to import, and prediction does not need it.

    with atomic(folder / "trials.csv") as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    figure = Figure(figsize=(2.6 * len(searched) + 1, 3.2), layout="constrained")
    panels = figure.subplots(1, len(searched), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, searched, strict=True):
        values = [row[name] for row in rows]
        axes.scatter(values, [row["val_accuracy"] for row in rows], alpha=0.7)
        axes.set(xlabel=name, xscale="log" if name in ("weight_decay", "learning_rate") else "linear")
        if name.startswith("kernel_size"):
            axes.set_xticks(sorted(set(values)))
    panels[0].set_ylabel("validation accuracy")
    with atomic(folder / "trials.png") as partial:
        figure.savefig(partial)
