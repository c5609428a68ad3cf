"""Scenarios, sweeps, workers and the run folder. It is handed the kinds of stage, and names none."""
