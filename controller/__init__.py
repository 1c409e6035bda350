"""Events in, decisions out: no clock, no I/O, no Ray."""
