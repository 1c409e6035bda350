"""One runner for each kind of application. They work inside the application's actor.

They may import `actors.session` and `actors.spark`, and know nothing of the run loop.
"""
