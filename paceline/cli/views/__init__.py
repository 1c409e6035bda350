"""How plans, runs and profiles look in a terminal.

It starts nothing, and does not import `cli.commands`.
"""
