"""Batches of transition tables, walks on them, and the solver that recovers them."""
