"""Ray itself: starting an embedded one, joining a running one, and examining its nodes.

It knows nothing of runs or attempts.
"""
