"""The batch evaluator: core formulas at every step of a log at once, on bit sets and NumPy arrays.

- `judge` turns a norm into verdicts, and `periods` cuts a periodic duty into its occasions.
- `evaluator` gives each node its meaning, under the assumptions of `outside`, and `memo` remembers the results.
- `timeline` has the time operators, `numbers` the aggregates, and `quantifiers` the nodes that read other agents.
- `variables` evaluates a formula with free variables at some `readings`. Its time operators are in `temporal` and
  `matching`, and its quantifiers in `domains`, with the values that actions give in `offers`. Under those,
  `relations` indexes the rows that match a binding, `support` says which steps can matter, `slices` lays those steps
  out, and `nearest` searches them.
- `truth` is Kleene's logic over the sets of `bits`. `lexicon` numbers the texts, and `ranges` handles index ranges.
"""
