"""Fingerprints of code, settings and data, and which stored results still stand.

It reads users' data through `store.backends`, and never changes it.
"""
