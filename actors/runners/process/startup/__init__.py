"""A folder for PYTHONPATH that holds `sitecustomize` alone. Nothing imports it as a package."""
