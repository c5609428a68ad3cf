"""The tables that a sharing stage reads: tendencies and edges."""
