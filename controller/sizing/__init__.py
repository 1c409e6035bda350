"""Chooses how many executors the shared session holds, from one moment to the next.

See docs/internals/sizing.md. `scaling`, `meter` and `executors` are part of the run's state, and import
nothing that decides.
"""
