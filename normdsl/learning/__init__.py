"""Finding the norms that a log follows: candidates, a joint search, vetting, and the figures of each."""
