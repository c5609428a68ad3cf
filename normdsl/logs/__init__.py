"""Files and frames to histories. Start reading at `log`, which has `read_log`.

- `options` declares how a log may be read, and `settings` joins those options to the norms' `log` blocks.
- `sources` finds the tables, `readers` gives each as a sheet of cells, and `cells` reads them as values.
- `tables` and `columns` give typed columns, with errors that name the line. `filters` applies a `where`.
- `parts` and `rows` pick the rows that are steps. `agents`, `ids`, `layout` and `grouping` sort them into
  `histories`, and `contents` fills in the actions and states that the norms have `needs` of.
- `arguments` gives the actions' tuples, `lists` the items of a cell, and `objects` the attributes of an OCEL's objects.
  `values` codes texts and ids, which `texts` holds.
- `doubts`, `repeats` and `strays` find what a file leaves open.
- `propose` and `proposal` draft a first `.norm` file for a log.
"""
