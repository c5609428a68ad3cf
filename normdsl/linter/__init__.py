"""Findings about a set of norms."""
