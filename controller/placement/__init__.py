"""In a run with several clusters: where each application runs, and which transfers that takes.

A placement only rewrites the graph and the times in `controller.state`, so the rest of the controller sees an
ordinary run. It may import the policies, the schedules and the state. See docs/internals/placement.md.
"""
