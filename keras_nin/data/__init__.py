"""Picture files, class folders and TFDS datasets, which all end in `Dataset`. Nothing here knows of models."""
