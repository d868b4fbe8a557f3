"""Trajectory and formal-language data sets."""
