"""Equivalence checks that treat the model as a black box. A method runs several in a chain."""

from .exhaustive import Exhaustive
from .given_words import GivenWords
from .mutations import Mutations
from .pac import PAC
from .w_method import RandomWp, WMethod

__all__ = ["PAC", "Exhaustive", "GivenWords", "Mutations", "RandomWp", "WMethod"]
