"""The `lstar-extract` command."""

from .command import main

__all__ = ["main"]
