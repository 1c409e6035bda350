"""Sessions on a master that RayDP did not start: spark://, yarn, local[N] and k8s://, in client mode.

Only the modules that run as processes of their own, and `helper_jvm.py`, import PySpark. None imports Ray.
"""
