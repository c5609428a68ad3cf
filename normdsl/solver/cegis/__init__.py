"""The two sides of counterexample-guided inductive synthesis (CEGIS), by which conflicts are found."""
