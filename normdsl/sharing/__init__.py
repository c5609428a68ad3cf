"""Agents share their tendencies, and each learns the norm of the community as a Gaussian mixture."""
