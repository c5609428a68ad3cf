"""Core formulas over histories: `batch` judges a whole log at once, and `monitor` one step at a time."""
