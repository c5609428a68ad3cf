"""Norms over data as propositional norms over a few values, and when what is proved of those holds for all values.

- `grounding`: the choice of values, and whether they suffice. Start here.
- `instances`: each tuple becomes an action, such as `Open(file1)`.
- `projection`: a variable that is used once is first replaced by `_`.
- `usage`: which arguments have variables, and which sorts, states and constants are compared with one another.
- `values`: the few values that stand for all.
- `columns`: a state agrees with an argument that is in its column.
- `cutoff`: how many values a counterexample needs, by the small-model property.
- `merging`: a second proof for norms with `exists`, in which one spare value stands for all the others.
"""
