"""What the process that holds a session does to its driver JVM.

It may import Ray, RayDP and PySpark.
"""
