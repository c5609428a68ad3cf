"""How far a rate could differ from what the file, as it stands, gives."""
