"""Probabilistic automata out of models that predict the next symbol."""

from . import report as report  # registers this kind's page and summary
