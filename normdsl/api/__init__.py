"""The public calls that span several layers, a module for each."""
