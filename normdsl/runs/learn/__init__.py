"""Learning from a log, end to end: reading it, the search, and the file that is written."""
