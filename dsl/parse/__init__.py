"""Text and dicts to plain data, and the merging of several documents.

It knows nothing of what the keys of an application mean.
"""
