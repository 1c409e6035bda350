"""Goes first on the PYTHONPATH of a shared Spark 4 driver."""
