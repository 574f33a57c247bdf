"""What a `data` argument may be, and how a dataset is divided for training. Nothing here knows of models."""
