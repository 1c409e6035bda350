"""One runner for each way to run an application. They work inside the application's actor.

`base.py` has the interface, and `selection.py` picks the runner. They may import `actors.session` and
`actors.spark`, and know nothing of the run loop.
"""
