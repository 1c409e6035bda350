"""Fails only as Python exits."""

import atexit
import os
import sys

atexit.register(os._exit, 3)
print("on standard output")
print("on standard error", file=sys.stderr)
