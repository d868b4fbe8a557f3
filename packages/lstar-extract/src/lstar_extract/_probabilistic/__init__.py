"""Probabilistic automata out of models that predict the next symbol."""
