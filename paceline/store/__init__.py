"""What outlives a run: its journal, the times it measured, its outputs, and the results that allow reuse.

A run writes through `run_store.RunStore`. Every stored format is packed by packing.py. This package may
import `controller` and `dsl`, and never Ray or Spark.
"""
