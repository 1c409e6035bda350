"""The kinds of storage that users' data may lie on, behind the interface of base.py.

A new kind is one module that implements `Storage` and `StoragePath`, named in registry.py. It must pass
tests/storage/test_contract.py. This package may import `dsl`, `store.state` and `store.packing`, and knows
nothing of runs.
"""
