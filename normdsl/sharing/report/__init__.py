"""The `sharing` stage's section of a scenario's report."""
