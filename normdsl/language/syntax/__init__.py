"""From text to a typed syntax tree, and the tools that work on text alone."""
