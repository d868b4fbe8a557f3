"""Choosing among automata, on words that no learner has used."""
