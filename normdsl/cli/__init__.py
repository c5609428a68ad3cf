"""The `normdsl` command: a module for each subcommand, which imports its engine only when it is called."""
