"""The shipped checkpoints. `FAMILY-NAME.TAG` has a record (`.json`), weights (`.npz`) and a graph (`.graph.zip`)."""
