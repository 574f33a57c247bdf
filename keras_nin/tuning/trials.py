"""The table and the plot of a search's trials."""

import csv
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import keras

from keras_nin_lite.checks import spreadsheet_cell
from keras_nin_lite.files import Json, atomic

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

Also: TypeAlias = Literal["learning_rate", "weight_decay", "dropout"]
Builder: TypeAlias = Callable[["HyperParameters"], keras.Model]


def shown(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def ranked_trials(rows: list[Json], folder: Path) -> list[Json]:
    """The best first. Ties go to the lower loss and then the earlier trial, but a winner once named stays."""
    table = folder / "trials.csv"
    named = (
        [row["trial"] for row in csv.DictReader(table.read_text("utf-8").splitlines())][:1] if table.exists() else []
    )

    def rank(row: Json) -> tuple[float, bool, float, int]:
        loss = math.inf if row["val_loss"] is None else row["val_loss"]
        return -row["val_accuracy"], row["trial"] not in named, loss, int(row["trial"])

    return sorted(rows, key=rank)


def write_trials(rows: list[Json], searched: list[str], folder: Path) -> None:
    from matplotlib.figure import Figure  # Slow to import, and prediction does not need it.

    with atomic(folder / "trials.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
        names = list({name: None for row in rows for name in row})  # A hyperparameter may be only in some trials.
        lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
        csv.writer(file).writerows(map(spreadsheet_cell, line) for line in lines)
    figure = Figure(figsize=(2.6 * len(searched) + 1, 3.2), layout="constrained")
    panels = figure.subplots(1, len(searched), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, searched, strict=True):
        tried = [row for row in rows if name in row]
        values = [row[name] for row in tried]
        axes.scatter(values, [row["val_accuracy"] for row in tried], alpha=0.7)
        axes.set(xlabel=name, xscale="log" if name in ("weight_decay", "learning_rate") else "linear")
        if name.startswith("kernel_size"):
            axes.set_xticks(sorted(set(values)))
    panels[0].set_ylabel("validation accuracy")
    with atomic(folder / "trials.png") as partial:
        figure.savefig(partial)
