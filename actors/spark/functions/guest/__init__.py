"""The code that GraalPy runs. It is Python 3.10, and its modules are joined into one namespace there.

So no two may use one name differently, and none may hide a built-in. Imports are slow there, and made late.
"""
