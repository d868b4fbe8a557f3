"""Machines with counters or a stack, as rivals of the finite automata."""
