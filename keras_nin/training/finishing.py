"""From a trained network to the model that is saved: settled, folded and calibrated."""

from typing import NamedTuple

import keras
import numpy as np

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.folding import folded
from keras_nin.graph.inspection import input_shape_of, walk
from keras_nin.graph.rebuild import rebuild
from keras_nin.training.calibration import apply_temperature, at_temperature, can_scale, fit_temperature
from keras_nin.training.job import Job
from keras_nin.training.statistics import has_statistics, plain_copy, probabilities_of, settle


class Finished(NamedTuple):
    """The plain float32 model, the temperature that was folded into it, and its validation probabilities, if any."""

    model: keras.Model
    temperature: float
    probabilities: np.ndarray


def finish(job: Job, network: keras.Model, is_trained: bool = True) -> Finished:
    model = network
    if is_trained and has_statistics(network):
        # The copy lacks the dropout, so its weights go back into one that has it.
        settled = plain_copy(network)
        settle(settled, job.plain_sample(8_000_000))
        model = rebuild(network)
        model.set_weights(settled.get_weights())
    model = folded(model, input_shape_of(job.start))

    for layer, original in zip(walk(model), walk(job.start), strict=True):
        layer.trainable = original.trainable  # The recipe's `frozen` is for this run alone.

    backbone = Backbone(model)
    validation = job.data.validation
    table = probabilities_of(model, validation) if validation else np.empty((0, backbone.classes))
    temperature = 1.0
    if can_scale(backbone) and (job.plan.recipe.temperature or validation):
        temperature = job.plan.recipe.temperature or fit_temperature(table, validation.labels)
        apply_temperature(backbone, temperature)
    return Finished(model, temperature, at_temperature(table, temperature))
