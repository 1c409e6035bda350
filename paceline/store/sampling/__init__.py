"""Draws the sample of an input that a script is given in its place.

It may import `backends` and what lies below that. It never writes to the input.
"""
