"""`best` where times are measured: the most expected value, at a bounded risk of a miss.

It may import the other policies and the schedules. See docs/internals/controller.md.
"""
