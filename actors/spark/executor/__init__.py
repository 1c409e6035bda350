"""What runs in the executors' Python processes, and how code reaches them.

It may import PySpark and `actors.spark.workspace`, and no other package: a master's executors may have none.
"""
