"""Keeps `tf.data`'s autotuner out of our datasets."""

import tensorflow as tf


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """The tuner's thread can miss the signal to stop, and closing an iterator then waits for it for up to a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
