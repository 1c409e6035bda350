"""Schedules of the remaining work, and the proof that one of them fits the deadline.

It reads `controller.state` and never changes it.
"""
