"""What can be read off a core formula without a log or a solver."""
