"""The `field` stage's section of a scenario's report."""
