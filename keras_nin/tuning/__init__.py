"""Hyperparameter search with keras-tuner, in one process or several."""
