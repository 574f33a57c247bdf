"""The `keras-nin` command. Each command imports only what it needs, so that few wait for TensorFlow."""

from keras_nin_cli.arguments import make_parser
from keras_nin_cli.running import main

__all__ = ["main", "make_parser"]
