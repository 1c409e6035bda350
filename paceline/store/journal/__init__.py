"""What is kept of each run: its journal, its outline and the ends of its logs.

file.py stores the journal, and recorded_run.py says what its records add up to. This package never touches
users' data, and imports nothing from `outputs`, `reuse` or `backends`.
"""
