"""Checkpoint records, verified loading, and the reader of Caffe files."""
