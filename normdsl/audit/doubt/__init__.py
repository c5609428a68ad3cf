"""A sensitivity analysis: how far a rate could differ from what the file, as it stands, gives.

`ties`, `dates` and `strays` each propose `arrangements`, which are other orders and times that the steps may
really have had. `swings` judges those and keeps the extremes. Only some arrangements are tried, so the range that
results is not a guaranteed bound.
"""
