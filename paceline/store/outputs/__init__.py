"""How outputs are claimed, staged, published and repaired after a crash.

It reaches users' data only through `store.backends`.
"""
