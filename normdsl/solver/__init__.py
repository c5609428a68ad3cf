"""Proofs about core formulas: whether a history of some kind exists, which norms imply others, and which conflict.

A norm's *violation* (`footprint.breach`) is the formula that is true at just the steps where the norm is violated.
A history *keeps* the norm if that is true at no step. Every claim of "no history" is a proof for histories of any
length, and every example has been replayed through the evaluator. `encoder` says why.

The questions:

- `prover`: is there a history in which one formula is true at some step, and others at none? Start here.
- `implication`: which norms follow from one other, or from a set. It works on a `space` of norms and histories.
- `conflict`: the minimal sets of norms that cannot all be kept in some situation.

The methods:

- `samples`: random testing.
- `bmc`: unrolling, for bounded model checking and k-induction.
- `axiomatic`: quantified axioms about a history of any length, instantiated by E-matching.
- `automaton` and `exploration`: automata built by formula progression, and explicit-state search of their product.
- `cegis`: counterexample-guided inductive synthesis, for the alternating quantifiers of a conflict.
- `footprint` and `polarity`: static analyses, which bound the searches and split norms into independent groups.
- `triggers`, `demands` and `dependencies`: norms as duties and bans, and the few of them that could conflict.
- `data`: norms over data as propositional ones over a few values, and the small-model property.

The way to Z3 and back:

- `encoder`, with `numbers` and `patterns`: core formulas as three-valued terms over the unknowns of a `signature`.
- `smt` and `smtlib`: the terms, and their text.
- `session`: the calls to Z3, and their budget.
- `tidy` and `history`: the choice of a readable model, and its replay through the evaluator.
"""
