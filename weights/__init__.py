"""The shipped checkpoints: `FAMILY-NAME.npz` holds the weights and `FAMILY-NAME.json` their record."""
