"""What is read off a Keras model or done to it: its backbone and card, running, rebuilding, folding and counting."""
