"""Pipeline files to a frozen, valid graph."""
