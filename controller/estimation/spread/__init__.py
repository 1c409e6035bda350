"""The whole spread of a measured time: its modes, its tails and the distribution that they make.

It may import the model and the scatter, and knows nothing of where the measurements come from.
"""
