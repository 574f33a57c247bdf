"""How well `familiar` tells other pictures from a model's own, beside the top probability.

python benchmarks/familiar.py MODEL DATA FOLDER...

The model's own pictures are the test split of DATA. Plain colours are always tried.
"""

import sys

import numpy as np
import scipy.stats

import keras_nin
from keras_nin.graph.engine import keras_predictor
from keras_nin_lite.engines import EARLIER_FEATURES, FAMILIAR, FEATURES, PROBABILITIES
from keras_nin_lite.familiarity import Evidence
from keras_nin_lite.pictures.decoding import read_picture
from keras_nin_lite.pictures.sources import picture_files

name, data, *folders = sys.argv[1:]
model = keras_nin.load_model(name)
predictor = keras_predictor(model)
frame = predictor.card.frame


def scores(images: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The share that is familiar, and each picture's margin and top probability."""
    familiar, *evidence = predictor.outputs(images, [FAMILIAR, PROBABILITIES, FEATURES, EARLIER_FEATURES])
    return familiar.mean(), model.layers[-1].familiarity.margin(np, Evidence(*evidence)), evidence[0].max(1)


def area(own: np.ndarray, other: np.ndarray) -> float:
    return float(scipy.stats.mannwhitneyu(own, other).statistic / len(own) / len(other))


kept, own_margins, own_tops = scores(keras_nin.load_dataset(data).split("test", frame).images())
print(f"{name} keeps {kept:.1%} of its own")
colours = np.random.default_rng(0).integers(0, 256, (200, 1, 1, frame.channels), "uint8")
others = {folder: np.stack([read_picture(file, frame) for file in picture_files(folder)]) for folder in folders}
for title, images in {**others, "plain colours": np.broadcast_to(colours, (200, *frame.shape))}.items():
    passed, margins, tops = scores(images)
    areas = f"AUC {area(own_margins, margins):.3f}, top probability's {area(own_tops, tops):.3f}"
    print(f"  {title}: flags {1 - passed:.1%}, {areas}")
