"""What is kept of each run: its journal, its outline and the ends of its logs.

It never touches users' data.
"""
