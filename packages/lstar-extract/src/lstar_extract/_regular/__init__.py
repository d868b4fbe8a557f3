"""Automata that label words: their learners, records and part of the report."""

from . import report as report  # registers this kind's page and summary
