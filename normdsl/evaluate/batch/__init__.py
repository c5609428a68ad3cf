"""Core formulas at every step of a log at once."""
