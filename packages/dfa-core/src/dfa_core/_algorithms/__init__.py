"""Algorithms on bare arrays: a table is [state, symbol] and a word is a row of symbol numbers."""
