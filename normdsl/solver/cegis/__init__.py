"""The two sides of counterexample-guided inductive synthesis (CEGIS), by which `solver.conflict` finds conflicts.

A conflict is a claim of the form "there is a situation such that every plan violates a norm".

- A *situation* is a history that has violated none of the norms, and the time and states of one more step, the
  *present* one. It is what the `synthesiser` proposes, together with a choice of norms.
- A *plan* gives the present step's actions, and any further steps. A plan that keeps the chosen norms is a
  counterexample to the proposal, and is what the `verifier` looks for.
"""
