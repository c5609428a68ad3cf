"""Checking a log against norms: verdicts, rates, their doubt, and the reasons for them.

- `check` is the entry. It reads a log `in_memory`, or a folder's `partitions` one at a time, and gives a `result`.
- `parts` passes the norms over a log. `standing` sorts each norm's occasions, with `censoring` and `doubt`.
- `counts` adds them up, `compliance` and `rates` make rates and ranges of them, and `breakdown` groups them.
- `data_warnings`, `doubt_notes` and `extent` write the notes that go with the rates.
- `explain` gives an agent's timeline, in the words of `reasons` or `anonymous`. `examples` runs `example` blocks.
- `options`, `config`, `stage`, `kind` and `report` join all this to the command and to scenarios.
"""
