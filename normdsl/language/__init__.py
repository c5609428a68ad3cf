"""The language: from the text of a `.norm` file to checked norms over a small core, and back.

- `loader` finds the files. `syntax` parses them, `declare` converts Declare models, and `lowering` checks names
  and types. The result is the `NormSet` of `model`, which may have the `World` of `world`.
- `core` has the nodes of formulas, `build` makes them in their simplest form, and `analysis` reads facts off them.
- `operators` is the table of arithmetic, and `arrays` applies it to NumPy arrays. `dates` rewrites comparisons
  with bare dates, and `periodic` splits a periodic duty's condition.
- `printer` writes the core as `.norm` text, and `spelling` finds names that are nearly the same.
"""
