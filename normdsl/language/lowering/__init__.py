"""From the syntax tree to the core, with names and types checked on the way."""
