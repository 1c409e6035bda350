"""The decisions: what to start, what to stop, what to run again and how long to allow.

It may import the rest of the controller.
"""
