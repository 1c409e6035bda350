"""Checked keys to the frozen objects of `dsl.pipeline`, with every default resolved.

It may import the rest of `dsl`.
"""
