"""Operators: for each a plain reference, its fast paths, and the choice between them.

Shapes: R runs, B rows of a batch, T tokens, Q query rows, H heads (or a recurrent width), D the
size of a head, G gates, V tokens in the vocabulary, P parameters.
"""
