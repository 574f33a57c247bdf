"""From a file, an array or a Pillow image to the pixels that a model takes."""
