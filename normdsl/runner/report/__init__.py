"""What a scenario came to, as a page and in the terminal."""
