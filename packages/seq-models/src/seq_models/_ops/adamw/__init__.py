"""Gradient clipping and AdamW, each run with its own settings."""
