"""Spark sessions: how they are sized, started, replaced and kept warm.

It may import `actors.cluster` and `actors.spark`. Only `raydp.py` imports RayDP; `master/` does without it.
"""
