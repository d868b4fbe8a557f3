"""Automata out of trained classifiers and language models."""
