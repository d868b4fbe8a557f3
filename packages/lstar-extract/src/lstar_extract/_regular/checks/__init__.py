"""Equivalence checks that treat the model as a black box. A method runs several in a chain."""

from .custom import EquivalenceCheck
from .exhaustive import Exhaustive
from .given_words import GivenWords
from .lopsided import Pumped, Skewed
from .mutations import Mutations
from .pac import PAC
from .w_method import RandomWp, WMethod

__all__ = [
    "PAC",
    "EquivalenceCheck",
    "Exhaustive",
    "GivenWords",
    "Mutations",
    "Pumped",
    "RandomWp",
    "Skewed",
    "WMethod",
]
