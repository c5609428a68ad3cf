"""Counterexample-guided inductive synthesis (CEGIS), by which `solver.conflict` finds conflicts.

A conflict is a claim of the form "there is a situation such that every plan violates a norm".

- A *situation* is a history that has violated none of the norms, and the time and states of one more step, the
  *present* one, which may have some `triggers` already. It is what the `synthesiser` proposes, with a choice of norms.
- A *plan* gives the present step's other actions, and any further steps. A plan that keeps the chosen norms is a
  counterexample to the proposal, and is what the `verifier` looks for.

`search` is the loop between the two.
"""
