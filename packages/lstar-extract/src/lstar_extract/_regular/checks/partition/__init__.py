"""Weiss, Goldberg and Yahav's (2018) equivalence check for models that expose their states."""

from .refinement import PartitionRefinement

__all__ = ["PartitionRefinement"]
