"""Runs a script's Python functions on GraalPy, inside the executors' JVMs.

This package turns a function into a program, in the script's process. `guest` is what GraalPy runs beside
that program, and `jvm/functions` is the executor's side.
"""
