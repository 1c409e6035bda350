"""What runs in the executors' Python processes, and how code reaches them.

It may import PySpark, and of Paceline only what needs no package: a master's executors may have none.
"""
