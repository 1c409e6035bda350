"""The attempts of a run: their actors, the futures between them, and the pool of each pass.

It may import all of `actors/run` but the loop and the monitors.
"""
