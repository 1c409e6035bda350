"""Tells from a running attempt's progress how long it has left, by comparing it with earlier runs.

It imports only the controller's plain types. What to do about the answer is for `decide`.
"""
