"""The picture of a confusion matrix."""

import numpy as np

from keras_nin_lite.captions import captions_for
from keras_nin_lite.files import Json, PathLike, atomic

MOST_NAMED = 100
MOST_NUMBERED = 20


def plot_confusion(report: Json, path: PathLike, overwrite: bool = True) -> dict[str, str]:
    """Returns the key to the classes that are drawn as numbers."""
    from matplotlib.figure import Figure  # Slow to import, and prediction does not need it.

    counts = np.array(report["confusion"])
    names = report["class_names"]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    side = min(3.5 + 0.35 * len(names), 16)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true", title=f"accuracy {report['accuracy']:.1%}")
    captions = captions_for(names if len(names) <= MOST_NAMED else [])
    if captions.texts:
        # A name such as "$5 or $10" is text, not a formula.
        axes.set_xticks(range(len(names)), captions.texts, rotation=90, parse_math=False, font=captions.font)
        axes.set_yticks(range(len(names)), captions.texts, parse_math=False, font=captions.font)
    if len(names) <= MOST_NUMBERED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=8)
    with atomic(path, overwrite) as partial:
        figure.savefig(partial)
    return captions.key
