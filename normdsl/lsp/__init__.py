"""The language server. Start reading at `server`, which answers each request from a `document`.

`outline` and `context` make sense of a text that need not parse. `completion`, `keys` and `meanings` say what may be
typed at a place and what a word there means, and `positions` converts offsets to the protocol's lines and characters.
"""
