"""Several Spark clusters in one pipeline: the `clusters` block, what cannot cross, and the transfers.

It may import the rest of `dsl`, but for `load`.
"""
