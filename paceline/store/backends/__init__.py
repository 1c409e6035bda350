"""The kinds of storage that users' data may lie on.

It may import `dsl` and `store.state`, and knows nothing of runs.
"""
