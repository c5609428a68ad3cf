"""From the settings that a scenario gives a stage to a checked configuration."""
