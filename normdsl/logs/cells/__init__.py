"""A column's cells as texts, numbers, bools and times, whatever format they came in."""
