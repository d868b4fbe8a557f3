"""Stored files: their common format, a model's file, and what adapts older ones."""
