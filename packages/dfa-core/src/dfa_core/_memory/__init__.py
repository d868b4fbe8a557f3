"""Deterministic automata with counters or a stack."""
