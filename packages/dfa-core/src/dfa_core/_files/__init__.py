"""Automata and word lists on disk."""
