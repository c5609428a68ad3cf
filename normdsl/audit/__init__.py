"""Checking a log against norms: verdicts, rates, their doubt, and the reasons for them."""
