"""The table and the plot of a search's trials."""

import csv
from pathlib import Path
from typing import Any

from keras_nin.common import atomic


def write_trials(rows: list[dict[str, Any]], searched: list[str], folder: Path) -> None:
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
