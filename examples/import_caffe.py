"""Turn the NIN authors' CIFAR-10 Caffe model, or an ImageNet NIN or AlexNet, into a .keras file of raw pixels."""

import argparse

import keras_nin

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("caffemodel")
parser.add_argument("out", help="the .keras file to write")
parser.add_argument("--data", default="cifar10", help="what the CIFAR-10 model's ZCA is fitted to")
arguments = parser.parse_args()

keras_nin.import_caffe(arguments.caffemodel, arguments.data).save(arguments.out, overwrite=False)
