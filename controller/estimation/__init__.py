"""From the file's times, samples and history to what the controller believes.

See docs/internals/estimates.md.
"""
