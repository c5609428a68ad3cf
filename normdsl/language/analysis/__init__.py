"""What can be read off a core formula without a log or a solver.

`horizon` says how far a formula looks back and ahead. `needs` says what an agent must do for it not to be false.
"""
