"""Goes first on the PYTHONPATH of a command that has a staged output."""
