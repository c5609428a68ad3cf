"""From the syntax tree to the core, with names and types checked on the way.

`norms` is the entry. `scope` gathers the declarations, and `names` says what a name stands for. `formulas` lowers a
formula, with `terms` for the rules of types and `agents` for quantifiers over agents. `examples` checks examples.
`worlds` gathers the lines of a world, and `world_formulas` adds draws and the limits on what each line may read.
"""
