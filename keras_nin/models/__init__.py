"""One family to a file, and the argument handling that they share."""
