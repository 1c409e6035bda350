"""What makes PySpark, in a script's own process, attach to the shared session.

It may import PySpark and the rest of `actors.spark`, but not Ray.
"""
