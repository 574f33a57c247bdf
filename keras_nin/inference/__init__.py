"""Prediction, evaluation and class maps."""
