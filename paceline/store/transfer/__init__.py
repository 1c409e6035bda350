"""Copies data between two clusters' storage, of any two kinds, to a staging path that the run then publishes.

copying.py decides what must move. The functions of source.py and target.py run near the data, through
`StoragePath.near`. This package may import `store.backends`, and knows nothing of runs or of Ray.
"""
