"""The `data` that a sharing stage reads."""
