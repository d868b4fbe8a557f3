"""Mixers in plain PyTorch, to copy and change."""
