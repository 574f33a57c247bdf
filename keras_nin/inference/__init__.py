"""Prediction, evaluation and class maps for any model, each on the lightest engine that can run it."""
