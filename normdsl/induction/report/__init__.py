"""The `induction` stage's section of a scenario's report."""
