"""What a run watches for the controller and the history: late inputs, progress and the times of attempts.

It may import all of `actors/run` but the loop.
"""
