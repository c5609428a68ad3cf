"""The results of a check, laid out for a reader.

`terminal` prints a check, as text or JSON, or a timeline, and `examples` does so for examples. `page` is the
HTML report, with its `charts`, and `section` puts it into a scenario's report. `verdicts` writes the table of all
verdicts.
"""
