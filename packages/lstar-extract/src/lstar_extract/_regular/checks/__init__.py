"""Equivalence checks of hypotheses. A method runs several in a chain."""

from .listed_words import Exhaustive, GivenWords
from .partition_refinement import PartitionRefinement
from .random_words import PAC, Mutations, Pumped, Skewed
from .suite import EquivalenceCheck
from .w_method import RandomWp, WMethod

__all__ = [
    "PAC",
    "EquivalenceCheck",
    "Exhaustive",
    "GivenWords",
    "Mutations",
    "PartitionRefinement",
    "Pumped",
    "RandomWp",
    "Skewed",
    "WMethod",
]
