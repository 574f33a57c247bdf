"""Lets a trained model say which pictures are unlike those that it learnt from."""

import keras
import numpy as np

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.engine import keras_predictor
from keras_nin.graph.familiar import holder_of, subject_of
from keras_nin_lite.data.dataset import Split
from keras_nin_lite.engines import EARLIER_FEATURES, FEATURES, PROBABILITIES
from keras_nin_lite.familiarity import Evidence, fit_familiarity

# More pictures add little, and cost time.
LEARNT_PICTURES = (500, 5000)
LEARNT_PIXELS = 15_000_000
MOST_JUDGED = 2000
FEWEST_HELD_OUT = 5


def familiarise(model: keras.Model, train: Split, validation: Split) -> None:
    """Store a `Familiarity` in the model, if it has our class layer."""
    backbone = Backbone(model)
    if not (holder := holder_of(backbone)):
        return
    predictor = keras_predictor(model)

    def evidence_of(split: Split) -> Evidence:
        parts = [
            predictor.outputs(images, [PROBABILITIES, FEATURES, EARLIER_FEATURES]) for images, _ in split.batches()
        ]
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    height, width, _ = train.image_shape
    wanted = int(np.clip(LEARNT_PIXELS // (height * width), *LEARNT_PICTURES))
    learnt = train.sample(max(wanted, 10 * backbone.classes))
    is_held_out = len(validation) >= FEWEST_HELD_OUT
    judged = validation.sample(MOST_JUDGED)
    if not is_held_out:
        cut = max(len(learnt) // 5, 1)
        judged = learnt.subset(slice(cut))
        learnt = learnt.subset(slice(cut, None)) or judged
    holder.familiarity = fit_familiarity(subject_of(backbone), evidence_of(learnt), evidence_of(judged), is_held_out)
