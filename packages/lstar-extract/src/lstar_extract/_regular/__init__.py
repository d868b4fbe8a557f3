"""Automata that label words: their learners, records and part of the report."""
