"""What can be learned from users' scripts and JARs without running them.

It imports neither Spark nor the code that it reads.
"""
