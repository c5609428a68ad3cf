"""The `cohort` stage's section of a scenario's report."""
