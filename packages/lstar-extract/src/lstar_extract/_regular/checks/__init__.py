"""Equivalence checks of hypotheses. A method runs several in a chain."""
