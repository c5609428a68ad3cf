"""Who hears or sees whom, for every stage that has a network. Start reading at `build`.

config           the keys, as a mixin for a stage's config
network          the adjacency list, and random pairs
build            from the keys to a network
edges, columns   a user's table of links, and the columns that name its agents
"""
