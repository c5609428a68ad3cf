"""The opinion field: a density of opinions under diffusion, attraction and guidance."""
