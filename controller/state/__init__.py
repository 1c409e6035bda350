"""Where each application stands, and what work is left.

Like the rest of the controller, it may import `dsl` but reads no clock and does no I/O.
"""
