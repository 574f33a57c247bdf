"""The commands of `keras-nin`. Their arguments are in the `keras_nin_cli` module."""
