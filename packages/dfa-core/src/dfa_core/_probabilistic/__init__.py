"""Deterministic automata with a next-symbol distribution in each state."""
