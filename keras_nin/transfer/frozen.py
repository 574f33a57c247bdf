"""A run that only fits a new head, for a backbone that is too large to train on a laptop."""

from pathlib import Path

import keras
import numpy as np
import scipy.special

from keras_nin.training import run_folder
from keras_nin.training.calibration import at_temperature, fit_temperature
from keras_nin.training.familiarising import familiarise
from keras_nin.training.finishing import Finished
from keras_nin.training.history import History
from keras_nin.training.job import Job
from keras_nin.training.trainer import do_once, result_of
from keras_nin.transfer.head import Solver, logistic_regression, pooled_features, set_head
from keras_nin_lite.files import Json, write_json
from keras_nin_lite.locations import HISTORY_FILE


def run_frozen(job: Job, folder: Path, solver: Solver) -> keras.Model:
    def work() -> Json:
        model = job.start
        train = job.data.train
        validation = job.data.validation
        recipe = job.plan.recipe
        classes = model.layers[-1].classes
        kernel, bias = logistic_regression(pooled_features(model, train), train.labels, classes, recipe.balance, solver)
        table = scipy.special.softmax(pooled_features(model, validation) @ kernel + bias, axis=1)
        temperature = recipe.temperature or (fit_temperature(table, validation.labels) if validation else 1.0)
        set_head(model, kernel / temperature, bias / temperature)
        familiarise(model, train, validation)
        run_folder.save_model(folder, model)
        write_json(folder / HISTORY_FILE, History())
        finished = Finished(model, temperature, at_temperature(np.asarray(table), temperature))
        return {**result_of(job, finished, History()), "precision": "float32"}

    return do_once(job, folder, work)
