"""The canonical layout of .norm and .scenario files."""
