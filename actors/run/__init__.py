"""One run: its coordinating process, the loop that obeys the controller, and each attempt.

It may import the rest of `actors`, the store and the controller.
"""
