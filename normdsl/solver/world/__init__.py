"""Proofs about the histories that a `world` allows. The world is lowered to core formulas, which the prover reads.

- `laws`: the world as formulas that hold at every step of one agent's history. Start here.
- `population`: quantifiers over agents, as further states of that history.
- `linear`: products of unknown numbers, as cases or as free states.
- `runs`: unrollings with a step at every time, and the ways to go on from them.
- `invariants`: facts about the states that hold at every step.
- `proofs`: what the world never lets happen, and which of its lines are the cause.
- `dead_ends`: situations in which the world leaves no way to keep some norms.
"""
