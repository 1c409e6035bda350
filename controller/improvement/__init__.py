"""Spends the time that a complete result leaves over, in further passes at higher levels.

The first pass pauses meanwhile, and what may run only once waits for the final result. It may import the rest
of the controller.
"""
