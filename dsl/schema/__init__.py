"""The keys of a pipeline file, the values that they take, and the faults found in them.

It may import `dsl.parse`.
"""
