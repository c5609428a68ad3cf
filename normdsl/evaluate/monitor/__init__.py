"""Norms judged step by step, as a history unfolds."""
