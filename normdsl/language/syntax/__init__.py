"""From text to a typed syntax tree, and the tools that work on text alone.

`parser` runs Lark, `transformer` turns its tree into the nodes of `ast`, and `errors` words the syntax errors.
`scan` finds the words of any text, `highlight` colours them, and `formatter` lays a file out.
"""
