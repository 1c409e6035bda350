"""Checks that span several keys or applications.

It may import the rest of `dsl`, and changes nothing.
"""
