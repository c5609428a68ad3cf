"""Bayesian norm induction: newcomers infer the enforced norms of a Markov game."""
