"""The batch evaluator: core formulas at every step of a log at once, on bit sets and NumPy arrays.

- `judge` turns a norm into verdicts, and `periods` cuts a periodic duty into its occasions.
- `evaluator` gives each node its meaning, and `memo` remembers the results.
- `timeline` has the time operators, `numbers` the aggregates, `let_binding` has `let`, and `quantifiers` has the
  nodes that read other agents.
- `truth` is Kleene's logic over the sets of `bits`. `lexicon` numbers the texts, and `ranges` handles index ranges.
"""
