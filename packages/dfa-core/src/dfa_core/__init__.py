"""Finite automata: their algebra, files and pictures, and the table solver."""
