"""Labelled pictures: the one dataset type, folders of class folders, and the search for copies."""
