"""Classify a picture, and draw what the network looked at."""

import argparse

import keras_nin

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", nargs="?", default=keras_nin.SAMPLE_IMAGE)
picture = parser.parse_args().picture

model = keras_nin.NIN(weights="cifar10")
print(keras_nin.predict(model, [picture], top=3))
print("evidence box:", keras_nin.explain(model, picture).box)
