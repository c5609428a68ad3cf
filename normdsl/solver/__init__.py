"""Core formulas in Z3: implication, conflict, and the histories that show them."""
