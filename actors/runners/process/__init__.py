"""What runs in an application's own Python process, before and beside its script.

It may import PySpark and `actors.spark`, but never Ray. Every import here is paid for by every application.
"""
