"""The results of a check as a page, in the terminal, and as a section of a scenario's report."""
