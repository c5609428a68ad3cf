"""The linter's findings as text, JSON, SARIF and a page."""
