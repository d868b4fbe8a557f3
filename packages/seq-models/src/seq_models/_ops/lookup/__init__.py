"""Rows picked by index, with a run axis."""
