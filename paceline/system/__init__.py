"""The machine: its clock and its processes.

It imports nothing else of Paceline.
"""
