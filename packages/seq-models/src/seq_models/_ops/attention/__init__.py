"""Causal attention with RoPE, for all rows or the scored rows only."""
