"""One trainer, driven by one recipe. Fine-tuning and tuning are built on it."""
