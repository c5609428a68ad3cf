"""The language: its syntax, its lowering to the core, analyses of the core, and the `.norm` printer."""
