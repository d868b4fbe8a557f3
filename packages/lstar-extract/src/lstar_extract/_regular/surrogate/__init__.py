"""Distilling a model into a recurrent surrogate (Zhang, Wei and Sun, 2024, Algorithm 1).

It is written in numpy, gradients included: on layers of 32 units, a framework's cost for each
operation is several times that of the arithmetic. The tests hold it to torch's layers.
"""
