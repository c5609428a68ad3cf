"""The linter: findings about a set of norms, made before any data exists.

`lint` is the entry point. `analysis` runs the `rules`, of which each is one module, and `diff` compares two sets of
norms. Rules that need the solver share its answers through a `study`, and `plain` runs those that do not. Those
about a world share a `world_study`, and `ticks` turns durations into steps for them. Each rule gives
`finding`s, which `report` prints.
"""
